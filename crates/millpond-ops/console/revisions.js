// What has changed, and the ways to undo it.

/** @import {Revision, Status} from "./types.js" */
import { account, atItsEnd } from "./account.js";
import { act } from "./actions.js";
import { h } from "./dom.js";
import { openAgain, openExtension, openRestore } from "./draft.js";
import { count } from "./format.js";
import { button, card } from "./parts.js";
import { canChange, state } from "./store.js";

/** For how long a change stays at the top of the page: as long as the charts can show it. */
const RECENT_MS = 15 * 60 * 1000;

/**
 * @param {Revision} record
 * @param {Status} status
 */
function differs({ settings }, status) {
  return Object.keys(status.settings).some((key) => key in settings && settings[key] !== status.settings[key]);
}

/**
 * Whether it changed a setting, or how long one lasts.
 * @param {Revision} record
 */
const isChange = ({ trigger, differences }) =>
  ["set", "rollback"].includes(trigger) || differences.some(({ key }) => key !== "paused");

/**
 * The button that takes back `record`, the last change. Only a plain undo takes one click.
 * @param {Status} status
 * @param {Revision} record
 * @param {Revision[]} revisions
 */
function undoButton(status, record, revisions) {
  const { revision, trigger, redoes, differences } = record;
  const options = { enabled: !state.failure };
  // What a guard found harmful is not offered again here. The history can still restore it.
  if (trigger === "guard") return null;
  if (trigger === "expiry") {
    const values = Object.fromEntries(differences.map(({ key, old }) => [key, old]));
    return button("Set again", () => openAgain(status, values), options);
  }
  if (trigger === "rollback" && !redoes) {
    const undone = revisions.filter(isChange).at(-2)?.revision;
    return !!undone && button(`Redo r${undone}`, () => openRestore(status, undone), options);
  }
  // The status came in another answer, and may be newer than the change that the card shows.
  const seen = { name: status.name, revision: revisions[revisions.length - 1].revision };
  return button(`Roll back r${revision}`, () => act(seen, "rollback", { to: revision - 1 }), { enabled: canChange() });
}

/**
 * The newest change, where it is seen first: it is the first suspect.
 * @param {Status} status
 * @param {Revision[]} revisions
 */
export function lastChange(status, revisions) {
  const record = revisions.filter(isChange).at(-1);
  if (!record || Date.parse(status.recent.time ?? record.time) - Date.parse(record.time) > RECENT_MS) return null;
  const harmful = record.trigger === "guard" && revisions.filter(({ guard }) => guard?.verdict === "reverted").at(-1);
  const temporary = atItsEnd(record).map(({ key }) => key);
  return h(
    "section.card.latest",
    // It is held as a whole, so that its buttons always act on the change that it shows.
    { key: "latest", class: harmful && "reverted bad", "aria-label": "Last change", "data-held": true },
    harmful && h("h2", { role: "alert" }, `The guard reverted r${harmful.revision}, because it did harm`),
    account(record),
    h(
      "div.buttons",
      {},
      temporary.length > 0 && button("Extend", () => openExtension(status, temporary), { enabled: !state.failure }),
      undoButton(status, record, revisions),
    ),
  );
}

/**
 * @param {Status} status
 * @param {Revision[]} revisions
 */
export function history(status, revisions) {
  const items = [...revisions].reverse().map((record) =>
    h(
      "li",
      { key: record.revision },
      account(record),
      differs(record, status) &&
        button(`Restore r${record.revision}`, () => openRestore(status, record.revision), {
          style: "small",
          enabled: !state.failure,
        }),
    ),
  );
  return card(
    "History",
    h("span.muted", {}, `${count(revisions.length, "revision")}, newest first`),
    h("ol.rows.history", { tabindex: 0, "aria-label": "Revisions, newest first" }, items),
  );
}
