// Sends changes, and says how they went.

/**
 * @import {Refusal} from "./api.js"
 * @import {Difference, Receipt, Revision} from "./types.js"
 */
import { accountText } from "./account.js";
import { asRefusal, get, poolPath, post } from "./api.js";
import { capital, moment } from "./format.js";
import { changeText } from "./parts.js";
import { refresh, show, state } from "./store.js";

/**
 * A pool or limiter as its user last saw it.
 * @typedef {{name: string, revision: number}} Seen
 *
 * A change that was sent, with enough to recognise it in the history.
 * @typedef {object} Attempt
 * @property {Seen} seen
 * @property {"changes" | "rollback" | "pause" | "resume"} verb
 * @property {{reason?: string, to?: number}} fields
 * @property {Receipt} [preview]
 */

const AUTHOR = "millpond-author";
const NOTICE_MS = 6000;
/** After these, the change may have been applied all the same. */
const DOUBTFUL = ["unreachable", "timeout", "internal"];

let sending = false;

export const author = () => sessionStorage.getItem(AUTHOR) ?? "";

/** @param {string} name */
export const keepAuthor = (name) => sessionStorage.setItem(AUTHOR, name);

export const signature = () => author().trim() || "console";

/**
 * It is refused unless the revision that was seen is still in force.
 * @param {Seen} seen
 * @param {string} verb
 * @param {object} fields
 * @returns {Promise<Receipt>}
 */
export function send({ name, revision }, verb, fields) {
  return post(poolPath(name, verb), { ...fields, if_revision: revision, author: signature() });
}

/**
 * Good news shows for a few seconds. With warnings, it stays until it is dismissed.
 * @param {string} text
 * @param {string[]} [warnings]
 */
export function notify(text, warnings = []) {
  const sentences = warnings.map((warning) => `${capital(warning)}.`);
  const notice = { tone: warnings.length > 0 ? "warn" : "good", text: [text, ...sentences].join(" ") };
  show({ notice });
  if (warnings.length === 0) setTimeout(() => state.notice === notice && show({ notice: null }), NOTICE_MS);
}

export const showWork = () => show({ notice: { tone: "info", text: "Applying…" } });

/** @param {Refusal} refusal */
export const isDoubtful = ({ kind }) => DOUBTFUL.includes(kind);

/** @param {Refusal} refusal Of a change that was not a dry run. */
export function whyNot({ kind, message }) {
  const doubt = kind === "unreachable" ? " The change may have been applied; check the history." : "";
  return `${capital(message)}.${doubt}`;
}

/**
 * The revision that `attempt` made, if it made one.
 * @param {Attempt} attempt
 * @param {Revision[]} revisions
 */
export function madeBy({ seen, verb, fields, preview }, revisions) {
  /** @param {Difference[]} list */
  const text = (list) => list.map(changeText).join();
  // An attempt names the revision that it follows, so it can only have made the next one.
  const next = revisions.find(({ revision }) => revision === seen.revision + 1);
  const isOurs =
    next?.trigger === (verb === "changes" ? "set" : verb) &&
    next.author === signature() &&
    next.reason === (fields.reason ?? null) &&
    (!preview || text(preview.differences) === text(next.differences));
  return isOurs ? next : undefined;
}

/**
 * Sends a change and announces it, or gives the refusal. If the answer is lost, the history tells.
 * @param {Attempt} attempt
 * @returns {Promise<{refusal: Refusal, newer: Revision[]}?>} With the revisions that came first.
 */
export async function commit(attempt) {
  const { seen, verb, fields, preview } = attempt;
  try {
    const { applied, revision, expires, warnings } = await send(seen, verb, fields);
    const until = expires ? `, until ${moment(expires)}` : "";
    notify(applied ? `Applied as revision ${revision}${until}.` : "Nothing needed to change.", warnings);
    return null;
  } catch (error) {
    const refusal = asRefusal(error);
    // A browser may repeat a request whose connection broke, which then conflicts with itself.
    const mayBeApplied = isDoubtful(refusal) || refusal.kind === "conflict";
    /** @type {Revision[]} */
    const revisions = mayBeApplied ? await get(poolPath(seen.name, "history")).catch(() => []) : [];
    const own = madeBy(attempt, revisions);
    if (!own) return { refusal, newer: revisions.filter(({ revision }) => revision > seen.revision) };
    const lead = isDoubtful(refusal) ? "The answer was lost, but it was applied" : "It has been applied already,";
    notify(`${lead} as revision ${own.revision}.`, preview?.warnings);
    return null;
  }
}

/**
 * A change that takes one click.
 * @param {Seen} seen
 * @param {"rollback" | "resume"} verb
 * @param {Attempt["fields"]} [fields]
 */
export async function act(seen, verb, fields = {}) {
  if (sending) return;
  sending = true;
  showWork();
  const failure = await commit({ seen, verb, fields }).finally(() => (sending = false));
  if (failure) {
    const { refusal, newer } = failure;
    const isLate = refusal.kind === "conflict" && newer.length > 0;
    const late = `Nothing was changed, because this came first: ${newer.map(accountText).join("; ")}.`;
    show({ notice: { tone: "bad", text: isLate ? late : whyNot(refusal) } });
  }
  await refresh();
}
