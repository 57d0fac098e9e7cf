// The queues of durable jobs that the service watches.

/** @import {JobQueue} from "./types.js" */
import { h } from "./dom.js";
import { duration, number } from "./format.js";
import { card, empty, table } from "./parts.js";

/** @param {JobQueue} queue */
export function jobsCard({ name, error, kinds }) {
  const rows = kinds.map(({ kind, waiting, oldest_wait_seconds, running, scheduled, dead }) => ({
    key: kind,
    cells: [
      kind,
      number(waiting),
      duration(waiting > 0 ? oldest_wait_seconds : null),
      number(running),
      number(scheduled),
      h(dead > 0 ? "span.loss" : "span.muted", {}, number(dead)),
    ],
  }));
  return card(
    `Jobs: ${name}`,
    null,
    error && h("p.banner.warn", {}, `The store cannot be read, so these figures are old: ${error}`),
    rows.length > 0
      ? table(["Kind", ">Waiting", ">Oldest wait", ">Running", ">Scheduled", ">Dead"], rows)
      : empty("No job is waiting, running or dead."),
  );
}
