// Where a pool's running tasks are. Taking stacks costs the service something, so only a button asks for them.

/** @import {StackFrame, StackGroup, Stacks} from "./types.js" */
import { asRefusal, get, poolPath } from "./api.js";
import { h } from "./dom.js";
import { capital, count, duration, moment } from "./format.js";
import { badge, button, card, empty, table } from "./parts.js";
import { show, state } from "./store.js";

/** Longer than the server waits for symbols to load, so that its own answer comes first. */
const TIMEOUT_MS = 30_000;
/** The threads of one stack that are listed until all are asked for. */
const LISTED = 5;

/** The last request, for the pool of that name. */
let asked = { name: "", stacks: /** @type {Stacks?} */ (null), failure: "", waiting: false };

/** @param {string} name */
async function take(name) {
  const request = { name, stacks: asked.name === name ? asked.stacks : null, failure: "", waiting: true };
  asked = request;
  show();
  try {
    request.stacks = await get(poolPath(name, "stacks"), TIMEOUT_MS);
  } catch (error) {
    request.failure = `The stacks could not be taken: ${asRefusal(error).message}.`;
  }
  request.waiting = false;
  show();
}

/** @param {string} name */
export function stacksCard(name) {
  const { stacks, failure, waiting } = asked.name === name ? asked : { stacks: null, failure: "", waiting: false };
  const label = waiting ? "Taking…" : stacks ? "Take again" : "Take stacks";
  return card(
    "Stacks",
    h(
      "div.buttons",
      {},
      stacks && h("span.muted", {}, `Taken at ${moment(stacks.time)}`),
      button(label, () => take(name), { key: "take", style: "small", enabled: !waiting && !state.failure }),
    ),
    failure && h("p.banner.warn", { role: "alert" }, failure),
    stacks ? stackGroups(stacks) : empty("Shows where each running task is now. No thread is stopped or signalled."),
  );
}

/** @param {Stacks} stacks */
export function stackGroups({ groups, left_out: leftOut }) {
  if (groups.length === 0) return empty("No task was running.");
  const rest = leftOut > 0 && h("li.muted", {}, `${count(leftOut, "younger task")} left out.`);
  return h("ol.rows.stacks", {}, groups.map(stackGroup), rest);
}

/**
 * @param {StackFrame} frame
 * @param {number} depth
 */
function frameItem({ function: name, location, module, offset, is_plumbing: isPlumbing }, depth) {
  return h(
    "li",
    { key: depth, class: isPlumbing && "plumbing" },
    h("span.muted", {}, `#${depth}`),
    h("code", {}, name ?? `${module}+0x${offset.toString(16)}`, location && h("span.muted", {}, ` ${location}`)),
  );
}

/**
 * The program's own frames and the calls that they made, with the rest a click away.
 * @param {StackFrame[]} frames
 */
function frameList(frames) {
  const all = frames.map(frameItem);
  const own = all.filter((_, i) => !frames[i].is_plumbing || frames[i + 1]?.is_plumbing === false);
  if (own.length === 0 || own.length === all.length) return [h("ol.frames", {}, all)];
  return [
    h("ol.frames", {}, own),
    h("details", { key: "frames" }, h("summary", {}, `All ${all.length} frames`), h("ol.frames", {}, all)),
  ];
}

/** @param {StackGroup["threads"]} threads */
function threadTable(threads) {
  const rows = threads.map((thread, i) => ({
    key: String(i),
    cells: [
      [thread.task.kind, " ", thread.task.id !== null && h("code", {}, thread.task.id)],
      thread.name ?? "–",
      String(thread.id ?? "–"),
      thread.state ?? "–",
      [thread.waits_on ?? "–", " ", thread.kernel_function && h("code.muted", {}, thread.kernel_function)],
      duration(thread.task.run_time_seconds),
      duration(thread.core_wait_seconds),
    ],
  }));
  return table(["Task", "Thread", ">Thread id", "State", "Waits on", ">Running for", ">Waited for a core"], rows);
}

/**
 * @param {StackGroup} group
 * @param {number} index
 */
function stackGroup({ place, frames, is_guess: isGuess, note, threads }, index) {
  const younger = threads.slice(LISTED);
  return h(
    "li",
    { key: `${index} ${place}` },
    h(
      "div.calls",
      {},
      h("h3", {}, `${count(threads.length, "task")} ${place} `, isGuess && badge({ tone: "warn", label: "A guess" })),
      isGuess && h("p.muted", {}, "Frames may be missing, or left over from earlier calls."),
      note && h("p", {}, frames.length > 0 ? `${capital(note)}.` : `No stack: ${note}.`),
      frames.length > 0 && frameList(frames),
    ),
    threadTable(threads.slice(0, LISTED)),
    younger.length > 0 &&
      h("details", {}, h("summary", {}, count(younger.length, "younger task")), threadTable(younger)),
  );
}
