// A change while it is being written. It keeps the status that it was opened on, and sends that
// revision, so that it cannot overwrite a change that its user has not seen.

/** @import {Receipt, Status, Value} from "./types.js" */
import { announce, send, whyNot } from "./actions.js";
import { asRefusal } from "./api.js";
import { capital } from "./format.js";
import { keysOf } from "./settings.js";
import { refresh, show, state } from "./store.js";

/**
 * @typedef {object} Form
 * @property {Status} base
 * @property {"changes" | "pause"} verb
 * @property {Map<string, string>} typed
 * @property {Set<string>} unset
 * @property {string} reason
 * @property {string} guard
 * @property {string} life
 * @property {Receipt?} preview The dry run of exactly what is typed.
 * @property {string?} problem
 * @property {boolean} sending
 */

const TYPING_PAUSE_MS = 250;

export let form = /** @type {Form?} */ (null);
let timer = 0;
let latest = 0;

const dialog = () => /** @type {HTMLDialogElement?} */ (document.getElementById("editor"));

export const closeEditor = () => dialog()?.close();

/** @param {Status} status */
export const openPause = (status) => open(status, "pause", {});

/**
 * @param {Status} status
 * @param {Record<string, Value>} [values] To start from, in place of those in force.
 */
export const openEditor = (status, values = {}) => open(status, "changes", values);

/**
 * @param {Status} base
 * @param {Form["verb"]} verb
 * @param {Record<string, Value>} values
 */
function open(base, verb, values) {
  const changed = keysOf(base).filter((key) => key in values && values[key] !== base.settings[key]);
  const typed = new Map(changed.map((key) => [key, String(values[key])]));
  form = {
    base,
    verb,
    typed,
    unset: new Set(),
    reason: "",
    guard: "30s",
    life: "",
    preview: null,
    problem: null,
    sending: false,
  };
  edited(form);
  dialog()?.showModal();
}

/**
 * The fields of the request; `null` while there is nothing to ask.
 * @param {Form} form
 */
export function request({ base, verb, typed, unset, guard, life }) {
  if (verb === "pause") return {};
  const set = [...typed].filter(([key, text]) => !unset.has(key) && text.trim() !== String(base.settings[key]));
  if (set.length + unset.size === 0) return null;
  return { set: Object.fromEntries(set), unset: [...unset], guard: guard || null, expires_after: life || null };
}

/** @param {Form} form */
export function edited(form) {
  const [turn, fields] = [++latest, request(form)];
  form.preview = form.problem = null;
  show();
  clearTimeout(timer);
  if (!fields) return;
  timer = setTimeout(async () => {
    const outcome = await send(form.base, form.verb, { ...fields, dry_run: true }).then(
      (preview) => ({ preview }),
      (error) => ({ problem: `${capital(asRefusal(error).message)}.` }),
    );
    if (turn === latest) Object.assign(form, outcome);
    show();
  }, TYPING_PAUSE_MS);
}

/** @param {Form} form */
export const isReady = (form) => state.writable && !!form.preview && !form.sending;

/** @param {Form} sent */
export async function apply(sent) {
  if (sent.problem) return edited(sent);
  if (!isReady(sent)) return;
  sent.sending = true;
  show();
  try {
    announce(await send(sent.base, sent.verb, { ...request(sent), reason: sent.reason.trim() }));
    if (form === sent) closeEditor();
  } catch (error) {
    Object.assign(sent, { preview: null, problem: whyNot(asRefusal(error)) });
    if (form !== sent) show({ notice: { tone: "bad", text: sent.problem ?? "" } });
  }
  sent.sending = false;
  await refresh();
}

/** The dialog's `close` event comes late, when another form may already be open. */
export function discard() {
  if (dialog()?.open) return;
  form = null;
  show();
}
