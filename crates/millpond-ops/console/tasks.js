// What a pool is running, and its kinds of task.

/**
 * @import {Detail} from "./store.js"
 * @import {Diagnosis, Status, Task} from "./types.js"
 */
import { h } from "./dom.js";
import { duration, exact, number, rate } from "./format.js";
import { badge, button, card, empty, table } from "./parts.js";
import { show, state } from "./store.js";

/** The running tasks that are listed until all are asked for. */
const LISTED = 5;

/**
 * @param {Task[]} tasks
 * @param {number} [stuck] How many of the first are stuck.
 */
export function taskTable(tasks, stuck = 0) {
  const rows = tasks.map((task, i) => ({
    key: String(i),
    cells: [
      [task.kind, " ", i < stuck && badge({ tone: "bad", label: "Stuck" })],
      task.id === null ? "–" : h("code", {}, task.id),
      h("code", {}, task.location),
      duration(task.queue_wait_seconds),
      duration(task.run_time_seconds),
    ],
  }));
  return h("div.task-list", {}, table(["Kind", "Id", "Call site", ">Waited", ">Running for"], rows));
}

/**
 * @param {Detail} detail
 * @param {Diagnosis} [diagnosis]
 */
export function running({ running: tasks }, diagnosis) {
  const stuck = diagnosis?.stuck.length ?? 0;
  const { allTasks } = state;
  const listed = allTasks ? tasks : tasks.slice(0, LISTED);
  const total = exact(tasks.length);
  const toggle = () => show({ allTasks: !allTasks });
  return card(
    "Running tasks",
    h(
      "div.buttons",
      {},
      h("span.muted", {}, listed.length < tasks.length ? `The oldest ${LISTED} of ${total}` : `${total}, oldest first`),
      button(allTasks ? "Show fewer" : "Show all", toggle, {
        key: "all",
        style: "small",
        enabled: allTasks || tasks.length > LISTED,
      }),
    ),
    h("div.tasks", {}, listed.length > 0 ? taskTable(listed, stuck) : empty("Nothing is running.")),
  );
}

/**
 * @param {Status} status
 * @param {Diagnosis} [diagnosis]
 */
export function kinds({ recent }, diagnosis) {
  const rows = recent.kinds.map((kind) => ({
    key: kind.kind,
    cells: [
      [kind.kind, " ", diagnosis?.kinds.includes(kind.kind) && badge({ tone: "warn", label: "Responsible" })],
      rate(kind.arrival_rate),
      rate(kind.goodput_rate),
      rate(kind.failure_rate),
      rate(kind.rejection_rate),
      rate(kind.cancellation_rate),
      duration(kind.mean_queue_wait_seconds),
      duration(kind.mean_run_time_seconds),
      number(kind.mean_busy_threads),
    ],
  }));
  const columns = [
    "Kind",
    ">Arrivals",
    ">Goodput",
    ">Failures",
    ">Turned away",
    ">Cancelled",
    ">Mean wait",
    ">Mean run",
    ">Threads",
  ];
  return card(
    "Task kinds",
    h("span.muted", {}, "Last 10 s"),
    rows.length > 0 ? table(columns, rows) : empty("No tasks."),
  );
}
