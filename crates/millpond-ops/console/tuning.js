// What an adaptive pool or limiter has chosen, and why.

/** @import {Status} from "./types.js" */
import { h } from "./dom.js";
import { duration, exact, moment } from "./format.js";
import { card, empty, table } from "./parts.js";

/** @param {Status} status */
export function tuningCard({ tuning }) {
  if (!tuning) {
    return null;
  }
  const { limit, stuck, held, evidence, evidence_age_seconds: age, moves } = tuning;
  const facts = [
    `The limit is ${exact(limit)}${held ? ", and is being held still" : ""}.`,
    stuck > 0 && ` That includes ${exact(stuck)} in place of stuck work.`,
    evidence && ` Latest evidence${age === null ? "" : `, from ${duration(Math.ceil(age))} ago`}: ${evidence}.`,
  ];
  const rows = [...moves].reverse().map(({ time, from, to, evidence: why }) => ({
    key: `${time} ${to}`,
    cells: [moment(time), exact(from), exact(to), why],
  }));
  return card(
    "Adaptive limit",
    h("span.muted", {}, "Latest move first"),
    h(
      "div.moves",
      {},
      h("p", {}, facts),
      rows.length > 0 ? table(["Moved", ">From", ">To", "Evidence"], rows) : empty("It has not had to move."),
    ),
  );
}
