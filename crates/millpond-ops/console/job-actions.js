// Changes to jobs, and the question that comes before any that stops or destroys work.

/** @import {JobOutcome} from "./types.js" */
import { author, keepAuthor, notify, showWork, signature } from "./actions.js";
import { asRefusal, post } from "./api.js";
import { Modal } from "./dialog.js";
import { h } from "./dom.js";
import { capital, count } from "./format.js";
import { queuePath, refreshJobs } from "./job-feeds.js";
import { button } from "./parts.js";
import { canChange, show } from "./store.js";

/**
 * @typedef {object} Action
 * @property {string} label The text of its button.
 * @property {string} queue
 * @property {string} path Its route, under the queue's.
 * @property {object} [body]
 * @property {(outcome: JobOutcome) => string} done What to say when it has worked.
 * @property {{title: string, text: string, yes: string}} [question] What to ask first.
 * @property {string} [next] The address to go to afterwards.
 * @property {string} [style]
 */

let asked = /** @type {Action?} */ (null);
let sending = false;

const modal = new Modal("question", () => (asked = null));

export const closeQuestion = () => modal.close();

/** @param {Action} action */
export function actionButton(action) {
  const start = () => (action.question ? ask(action) : send(action, ""));
  return button(action.label, start, { style: action.style, enabled: canChange() && !sending });
}

/** @param {Action} action */
function ask(action) {
  asked = action;
  modal.open();
  // The focus starts on "Go back", so that a second press of Enter destroys nothing.
  modal.focusFirst("button");
}

/**
 * @param {Action} action
 * @param {string} reason
 */
async function send({ queue, path, body, done, next }, reason) {
  if (sending) return;
  sending = true;
  showWork();
  const from = location.hash;
  try {
    /** @type {JobOutcome} */
    const outcome = await post(`${queuePath(queue)}/${path}`, {
      ...body,
      reason,
      author: signature(),
    });
    if (next && location.hash === from) await goTo(next);
    const skipped = `skipped ${count(outcome.skipped, "job")}, whose state had changed or whose unique key is in use`;
    notify(done(outcome), outcome.skipped > 0 ? [...outcome.warnings, skipped] : outcome.warnings);
  } catch (error) {
    const { kind, message } = asRefusal(error);
    const doubt = kind === "unreachable" ? " The change may have been made; look before you repeat it." : "";
    show({ notice: { tone: "bad", text: `${capital(message)}.${doubt}` } });
  } finally {
    sending = false;
  }
  show();
  await refreshJobs();
}

/**
 * Waits for the page to follow, because a new address clears the notice.
 * @param {string} address
 */
function goTo(address) {
  const followed = new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
  location.replace(address);
  return followed;
}

/** @param {Action} action */
function form(action) {
  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const fields = new FormData(event.target);
    keepAuthor(String(fields.get("author")));
    closeQuestion();
    send(action, String(fields.get("reason")));
  };
  /**
   * @param {string} name
   * @param {string} label
   * @param {string} value
   */
  const field = (name, label, value) =>
    h(
      "div.field",
      { key: name },
      h("label", { for: `question-${name}` }, label),
      h("input", { id: `question-${name}`, name, value, placeholder: "Optional, for the service's log" }),
    );
  return h(
    "form",
    { onsubmit, autocomplete: "off" },
    h("header", {}, h("h2", { id: "question-title" }, action.question?.title)),
    h(
      "div.scroll",
      {},
      h("p", {}, action.question?.text),
      h("div.fields", {}, field("reason", "Reason", ""), field("author", "Your name", author())),
    ),
    h(
      "footer",
      {},
      modal.escapeHint("Go back"),
      button("Go back", closeQuestion),
      h("button.primary", { type: "submit" }, action.question?.yes),
    ),
  );
}

export const question = () => modal.view(asked && form(asked));
