// A change while it is being written. It keeps the status that it was opened on, and sends that
// revision, so that it cannot overwrite a change that its user has not seen.

/**
 * @import {Attempt} from "./actions.js"
 * @import {Receipt, Status, Value} from "./types.js"
 */
import { commit, isDoubtful, send, whyNot } from "./actions.js";
import { asRefusal } from "./api.js";
import { Modal } from "./dialog.js";
import { capital, setting } from "./format.js";
import { keysOf } from "./settings.js";
import { refresh, show, state } from "./store.js";

/**
 * @typedef {object} Form
 * @property {Status} base
 * @property {"changes" | "rollback" | "pause"} verb
 * @property {number} [to] The revision that a rollback goes back to.
 * @property {Map<string, string>} typed
 * @property {Set<string>} unset
 * @property {Set<string>} renewed Keys that are sent even if their values stay, to give them a new end.
 * @property {string} reason
 * @property {string} guard
 * @property {string} life
 * @property {Receipt?} preview The dry run of exactly what is typed.
 * @property {string?} problem
 * @property {Record<string, string>} wrong What is wrong with each field, by its name in the request.
 * @property {boolean} sending
 * @property {Attempt?} unanswered The last attempt that may have been applied.
 */

const TYPING_PAUSE_MS = 250;
/** The fields that the service checks before it reads any setting. */
const TERMS = ["guard", "expires_after"];

export let form = /** @type {Form?} */ (null);
let timer = 0;
let latest = 0;

export const modal = new Modal("editor", () => (form = null));

export const closeEditor = () => modal.close();

/** @param {Status} status */
export const openPause = (status) => open(status, { verb: "pause" });

/**
 * @param {Status} status
 * @param {Record<string, Value>} [values] To start from, in place of those in force.
 * @param {{guard?: string}} [terms]
 */
export const openEditor = (status, values = {}, terms = {}) =>
  open(status, { typed: asTyped(status, values), ...terms });

/**
 * For values that have expired. They were temporary, so the form starts with an end.
 * @param {Status} status
 * @param {Record<string, Value>} values
 */
export const openAgain = (status, values) => open(status, { typed: asTyped(status, values), life: "1h" });

/**
 * @param {Status} status
 * @param {number} to
 */
export const openRestore = (status, to) => open(status, { verb: "rollback", to });

/**
 * @param {Status} status
 * @param {string[]} keys Those whose overrides get a new end.
 */
export function openExtension(status, keys) {
  open(status, { renewed: new Set(keys.filter((key) => status.origins[key].expires)), guard: "", life: "1h" });
  document.getElementById("field-expires_after")?.focus();
}

/**
 * @param {Status} base
 * @param {Record<string, Value>} values
 */
function asTyped(base, values) {
  const changed = keysOf(base).filter((key) => key in values && values[key] !== base.settings[key]);
  return new Map(changed.map((key) => [key, setting(key, values[key])]));
}

/**
 * @param {Status} base
 * @param {Partial<Form>} start
 */
function open(base, start) {
  form = {
    base,
    verb: "changes",
    typed: new Map(),
    unset: new Set(),
    renewed: new Set(),
    reason: "",
    guard: "30s",
    life: "",
    preview: null,
    problem: null,
    wrong: {},
    sending: false,
    unanswered: null,
    ...start,
  };
  edited(form);
  modal.open();
}

/**
 * @param {Form} form
 * @param {string} key
 */
export const inForce = ({ base }, key) => setting(key, base.settings[key]);

/**
 * The fields of the request; `null` while there is nothing to ask.
 * @param {Form} form
 */
export function request(form) {
  const { base, verb, to, typed, unset, renewed } = form;
  const terms = { guard: form.guard.trim() || null, expires_after: form.life.trim() || null };
  if (verb === "pause") return {};
  if (verb === "rollback") return { to, ...terms };
  const set = keysOf(base)
    .map((key) => [key, typed.get(key)?.trim() ?? inForce(form, key)])
    .filter(([key, text]) => !unset.has(key) && (renewed.has(key) || text !== inForce(form, key)));
  if (set.length + unset.size === 0) return null;
  return { set: Object.fromEntries(set), unset: [...unset], ...terms };
}

/**
 * @param {Form} form
 * @param {object} fields
 * @returns {Promise<Pick<Form, "preview" | "problem" | "wrong">>}
 */
async function dryRun(form, fields) {
  try {
    return { preview: await send(form.base, form.verb, { ...fields, dry_run: true }), problem: null, wrong: {} };
  } catch (error) {
    const { message, fields: wrong } = asRefusal(error);
    // A wrong term hides whatever else is wrong, so the rest is checked without it.
    const term = TERMS.find((name) => name in wrong && Reflect.get(fields, name));
    const rest = term ? (await dryRun(form, { ...fields, [term]: null })).wrong : {};
    return { preview: null, problem: `${capital(message)}.`, wrong: { ...rest, ...wrong } };
  }
}

/**
 * Previews what is typed now. False if more has been typed by the time the answer comes.
 * @param {Form} form
 * @param {object} fields
 */
async function check(form, fields) {
  clearTimeout(timer);
  const turn = ++latest;
  const outcome = await dryRun(form, fields);
  if (turn !== latest) return false;
  const { reason } = form.wrong;
  Object.assign(form, outcome);
  if (reason) form.wrong.reason = reason;
  show();
  return true;
}

/** @param {Form} form */
export function edited(form) {
  const fields = request(form);
  latest++;
  form.preview = null;
  form.problem = null;
  // The marks stay until the next answer, so that the fields do not jump with every key.
  if (!fields) form.wrong = {};
  show();
  clearTimeout(timer);
  if (fields) timer = setTimeout(() => check(form, fields), TYPING_PAUSE_MS);
}

/** @param {Form} form */
export const canApply = (form) => state.writable && !form.sending && request(form) !== null;

/** @param {Form} sent */
export async function apply(sent) {
  const fields = request(sent);
  if (!canApply(sent) || !fields) return;
  const reason = sent.reason.trim();
  if (!reason) sent.wrong.reason = "say why, for whoever reads the history";
  sent.sending = true;
  show();
  try {
    // Enter may come before the pause in typing that starts a preview.
    const isCurrent = sent.preview !== null || (await check(sent, fields));
    if (isCurrent && sent.preview && reason && form === sent) {
      await submit(sent, { seen: sent.base, verb: sent.verb, fields: { ...fields, reason }, preview: sent.preview });
    }
  } finally {
    sent.sending = false;
  }
  show();
  if (form === sent) modal.focusFirst("[aria-invalid]");
  await refresh();
}

/**
 * @param {Form} sent
 * @param {Attempt} attempt
 */
async function submit(sent, attempt) {
  const failure = await commit(attempt);
  if (!failure) {
    if (form === sent) closeEditor();
    return;
  }
  const { refusal } = failure;
  if (isDoubtful(refusal)) sent.unanswered = attempt;
  Object.assign(sent, { preview: null, problem: whyNot(refusal), wrong: refusal.fields });
  if (form !== sent) show({ notice: { tone: "bad", text: whyNot(refusal) } });
}
