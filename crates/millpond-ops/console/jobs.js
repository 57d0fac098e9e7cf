// The counts of a queue of durable jobs, as the service last read them.

/** @import {JobQueue} from "./types.js" */
import { h } from "./dom.js";
import { duration, number } from "./format.js";
import { pausedBadge, printable } from "./job-parts.js";
import { card, empty, jobsAddress, table } from "./parts.js";

/** @param {JobQueue} queue */
export function jobsCard({ name, error, kinds, operable }) {
  const rows = kinds.map(({ kind, paused, waiting, oldest_wait_seconds, running, scheduled, dead }) => ({
    key: kind,
    cells: [
      [printable(kind), " ", paused && pausedBadge()],
      number(waiting),
      duration(waiting > 0 ? oldest_wait_seconds : null),
      number(running),
      number(scheduled),
      h(dead > 0 ? "span.loss" : "span.muted", {}, number(dead)),
    ],
  }));
  return card(
    `Jobs: ${name}`,
    operable && h("a", { href: jobsAddress({ queue: name }) }, "Open these jobs →"),
    error && h("p.banner.warn", {}, `The store cannot be read, so there are no figures: ${error}`),
    rows.length > 0 && table(["Kind", ">Waiting", ">Oldest wait", ">Running", ">Scheduled", ">Dead"], rows),
    rows.length === 0 && !error && empty("No job is waiting, running or dead."),
  );
}
