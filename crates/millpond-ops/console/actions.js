// Sends changes, and says how they went.

/**
 * @import {Refusal} from "./api.js"
 * @import {Receipt, Status} from "./types.js"
 */
import { asRefusal, poolPath, post } from "./api.js";
import { capital } from "./format.js";
import { refresh, show, state } from "./store.js";

const AUTHOR = "millpond-author";
const NOTICE_MS = 6000;

let sending = false;

export const author = () => sessionStorage.getItem(AUTHOR) ?? "";

/** @param {string} name */
export const keepAuthor = (name) => sessionStorage.setItem(AUTHOR, name);

/**
 * It is refused unless `status` is still the revision in force.
 * @param {Status} status
 * @param {string} verb
 * @param {object} fields
 * @returns {Promise<Receipt>}
 */
export function send({ name, revision }, verb, fields) {
  return post(poolPath(name, verb), { ...fields, if_revision: revision, author: author().trim() || "console" });
}

/** @param {Receipt} receipt */
export function announce({ applied, revision }) {
  notify(applied ? `Applied as revision ${revision}.` : "Nothing needed to change.");
}

/**
 * Shows good news for a few seconds.
 * @param {string} text
 */
export function notify(text) {
  const notice = { tone: "good", text };
  show({ notice });
  setTimeout(() => state.notice === notice && show({ notice: null }), NOTICE_MS);
}

/** @param {Refusal} refusal Of a change that was not a dry run. */
export function whyNot({ kind, message }) {
  const doubt = kind === "unreachable" ? " The change may have been applied; check the history." : "";
  return `${capital(message)}.${doubt}`;
}

/**
 * A change that takes one click.
 * @param {Status} status
 * @param {"rollback" | "resume"} verb
 */
export async function act(status, verb) {
  if (sending) return;
  sending = true;
  try {
    announce(await send(status, verb, {}));
  } catch (error) {
    show({ notice: { tone: "bad", text: whyNot(asRefusal(error)) } });
  } finally {
    sending = false;
  }
  await refresh();
}
