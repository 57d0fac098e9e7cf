// Who holds a limiter's permits and who waits, and the limiters that a pool waits on.

/** @import {CallerGroup, Permits, Summary} from "./types.js" */
import { h } from "./dom.js";
import { duration, exact, number } from "./format.js";
import { card, empty, linkTo, table } from "./parts.js";
import { state, statuses } from "./store.js";

/**
 * A pool that is not in the registry has no page.
 * @param {string} name
 */
export const linkIfKnown = (name) => (statuses(state.overview).some((it) => it.name === name) ? linkTo(name) : name);

/** @param {CallerGroup[]} groups */
const total = (groups) => groups.reduce((sum, { count }) => sum + count, 0);

/**
 * @param {string} title
 * @param {CallerGroup[]} groups
 */
function callers(title, groups) {
  const rows = groups.map(({ pool, kind, location, count, oldest_seconds: oldest, newest_seconds: newest }) => ({
    key: JSON.stringify([pool, kind, location]),
    cells: [
      pool === null ? h("span.muted", {}, "Outside any pool") : linkIfKnown(pool),
      kind ?? "–",
      h("code", {}, location),
      exact(count),
      duration(oldest),
      duration(newest),
    ],
  }));
  const columns = ["Pool", "Kind", "Call site", ">Callers", ">Oldest", ">Newest"];
  return card(
    title,
    h("span.muted", {}, `${exact(total(groups))}, oldest first`),
    rows.length > 0 ? h("div.callers", {}, table(columns, rows)) : empty("None."),
  );
}

/** @param {Permits} permits */
export const permitCards = ({ holders, waiters }) => [callers("Holders", holders), callers("Waiters", waiters)];

/** @param {Summary} period */
export function limiterWaits({ limiter_waiters: waiters }) {
  const waits = Object.entries(waiters).filter(([, tasks]) => tasks > 0);
  const links = waits.flatMap(([name, tasks], i) => [
    i > 0 && ", ",
    linkIfKnown(name),
    ` (${number(tasks)} ${number(tasks) === "1" ? "task" : "tasks"})`,
  ]);
  return waits.length > 0 && h("p.waits", {}, "It waits for permits of ", links, ".");
}
