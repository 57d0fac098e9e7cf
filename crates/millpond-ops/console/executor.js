// Executors that are not Millpond's, such as a Tokio runtime.

/** @import {Executor, Summary} from "./types.js" */
import { executorCharts } from "./charts.js";
import { h } from "./dom.js";
import { Feed } from "./feed.js";
import { duration, exact, number } from "./format.js";
import { alertList, badge, card, executorAddress, table, tag, tiles } from "./parts.js";
import { executorAlerts, executorVerdict } from "./verdict.js";

/** @type {Feed<Summary[]>} */
export const executorSeries = new Feed();

/** @param {Executor[]} executors */
export function executorsCard(executors) {
  const rows = executors.map((executor) => ({
    key: executor.name,
    cells: [
      h("a.name", { href: executorAddress(executor.name) }, executor.name),
      badge(executorVerdict(executor)),
      duration(executor.scheduling_delay_seconds),
      duration(executor.worst_delay_seconds),
      `${number(executor.mean_busy_threads)} of ${executor.threads}`,
      number(executor.queued),
    ],
  }));
  const columns = ["Name", "Verdict", ">Scheduling delay", ">Worst in 10 s", ">Busy", ">Waiting"];
  return rows.length > 0 && card("Executors", null, h("div.executors", {}, table(columns, rows)));
}

/** @param {Executor} executor */
export function executorPage(executor) {
  const { name, scheduling_delay_seconds: delay, worst_delay_seconds: worst } = executor;
  const alerts = executorAlerts(name);
  return h(
    "main",
    { key: `executor ${name}` },
    h(
      "header.title",
      {},
      h("h1", { tabindex: -1 }, name),
      h("div.tags", {}, tag("executor"), badge(executorVerdict(executor))),
    ),
    alerts.length > 0 && card("Firing alerts", null, alertList(alerts, false)),
    tiles([
      ["Scheduling delay", duration(delay), delay === null ? "it takes no probes" : "until a new task first runs"],
      ["Worst delay", duration(worst), "last 10 s"],
      ["Busy threads", number(executor.mean_busy_threads), `of ${executor.threads}`],
      ["Waiting", number(executor.queued), `of ${exact(executor.tasks)} that exist`],
    ]),
    executorCharts(executorSeries.value ?? []),
  );
}
