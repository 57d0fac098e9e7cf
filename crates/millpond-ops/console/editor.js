// The form that changes settings, restores a revision or pauses a pool.

/**
 * @import {Child, Prop} from "./dom.js"
 * @import {Form} from "./draft.js"
 * @import {Status} from "./types.js"
 */
import { account } from "./account.js";
import { author, keepAuthor, madeBy } from "./actions.js";
import { h } from "./dom.js";
import { apply, canApply, closeEditor, edited, form, inForce, modal, request } from "./draft.js";
import { capital, moment } from "./format.js";
import { button, differences, warnings } from "./parts.js";
import { HINTS, boundsOf, keysOf } from "./settings.js";
import { show, state, statuses } from "./store.js";

/** The settings above the fold. */
const COMMON = 4;

/**
 * A text field, with its hint and whatever is wrong with it.
 * @param {Form} form
 * @param {string} name Its name in the request.
 * @param {object} field
 * @param {Child} field.label
 * @param {Child[]} [field.hint]
 * @param {(text: string) => void} field.take
 * @param {Record<string, Prop>} field.input
 * @param {boolean} [field.changed]
 * @param {Child[]} rest
 */
function textField(form, name, { label, hint, take, input, changed }, ...rest) {
  const id = `field-${name}`;
  const wrong = form.wrong[name]?.replace(`${name}: `, "");
  /** @param {{target: HTMLInputElement}} event */
  const oninput = (event) => take(event.target.value);
  const described = { "aria-invalid": !!wrong && "true", "aria-describedby": `${id}-problem ${id}-hint` };
  return h(
    "div.field",
    { key: name, class: changed && "changed" },
    h("label", { for: id }, label),
    h("input", { id, oninput, ...described, ...input }),
    wrong && h("small.problem", { id: `${id}-problem` }, `${wrong.startsWith(name) ? wrong : capital(wrong)}.`),
    hint && h("small", { id: `${id}-hint` }, hint),
    rest,
  );
}

/**
 * A checkbox that puts `key` in or out of `keys`.
 * @param {Form} form
 * @param {Set<string>} keys
 * @param {string} key
 * @param {string} label
 */
function checkbox(form, keys, key, label) {
  const onchange = () => {
    if (!keys.delete(key)) keys.add(key);
    edited(form);
  };
  const props = { type: "checkbox", checked: keys.has(key), onchange, "aria-label": `${label} of ${key}` };
  return h("label.check", { key: label }, h("input", props), label);
}

/**
 * @param {Form} form
 * @param {string} key
 */
function settingField(form, key) {
  const { base, typed, unset, renewed } = form;
  const value = typed.get(key) ?? inForce(form, key);
  const bounds = boundsOf(base, key);
  const { layer, expires } = base.origins[key];
  return textField(
    form,
    key,
    {
      label: h("code", {}, key),
      hint: [HINTS[key], bounds && h("b", {}, ` · bounds ${bounds}`), expires && ` · until ${moment(expires)}`],
      take(text) {
        typed.set(key, text);
        edited(form);
      },
      input: { value, disabled: unset.has(key), spellcheck: "false", autocapitalize: "off" },
      changed: value !== inForce(form, key) || renewed.has(key),
    },
    expires && checkbox(form, renewed, key, "Extend the override"),
    layer === "override" && checkbox(form, unset, key, "End the override"),
  );
}

/** @param {Form} form */
function settingFields(form) {
  const keys = keysOf(form.base);
  const fields = keys.map((key) => settingField(form, key));
  const open = keys.slice(COMMON).some((key) => form.typed.has(key) || form.renewed.has(key) || key in form.wrong);
  return [
    h("div.fields", { key: "common" }, fields.slice(0, COMMON)),
    fields.length > COMMON &&
      h("details", { open }, h("summary", {}, "More settings"), h("div.fields", {}, fields.slice(COMMON))),
  ];
}

/** @param {Form} form */
function termFields(form) {
  /**
   * @param {"guard" | "life"} term
   * @param {string} placeholder What an empty field means.
   */
  const editing = (term, placeholder) => ({
    /** @param {string} text */
    take(text) {
      form[term] = text;
      edited(form);
    },
    input: { value: form[term], placeholder, spellcheck: "false", autocapitalize: "off" },
  });
  return h(
    "div.fields",
    { key: "terms" },
    textField(form, "guard", {
      label: "Guard",
      hint: ["Watches for 1s to 15m, and reverts if things get worse"],
      ...editing("guard", "No guard"),
    }),
    textField(form, "expires_after", {
      label: "Lasts",
      hint: ["Such as 1m or 2h 30m, from now"],
      ...editing("life", form.verb === "rollback" ? "As it was set to" : "Until changed"),
    }),
  );
}

/** @param {Form} form */
function recordFields(form) {
  return h(
    "div.fields",
    { key: "record" },
    textField(form, "reason", {
      label: "Reason",
      take(text) {
        form.reason = text;
        delete form.wrong.reason;
        show();
      },
      input: { value: form.reason, "aria-required": "true", placeholder: "For the history" },
    }),
    textField(form, "author", {
      label: "Your name",
      take: keepAuthor,
      input: { value: author(), placeholder: "Optional" },
    }),
  );
}

/**
 * What has happened since the form was opened, which may be its own change.
 * @param {Form} form
 * @param {Status} now
 * @returns {Child[]}
 */
function overtaken(form, now) {
  const revisions = state.detail?.revisions ?? [];
  const own = form.unanswered && madeBy(form.unanswered, revisions);
  if (own) {
    return [
      h("p", {}, `The answer was lost, but your change was applied as revision ${own.revision}.`),
      button("Close", closeEditor, { style: "small" }),
    ];
  }
  const rebase = () => {
    form.base = now;
    modal.focusFirst("#field-reason");
    edited(form);
  };
  return [
    h("p.problem", {}, `It has moved on to revision ${now.revision} since you opened this form:`),
    ...revisions.filter(({ revision }) => revision > form.base.revision).map(account),
    button(`Keep my edits and preview on revision ${now.revision}`, rebase, { style: "small" }),
  ];
}

/**
 * @param {Form} form
 * @returns {Child[]}
 */
function preview(form) {
  const now = statuses(state.overview).find(({ name }) => name === form.base.name);
  if (form.problem && now && now.revision !== form.base.revision) return overtaken(form, now);
  const marked = Object.keys(form.wrong).length;
  if (form.problem) return [h("p.problem", {}, marked > 1 ? `Correct the ${marked} marked fields.` : form.problem)];
  if (!form.preview) return [h("p.muted", {}, request(form) ? "Checking…" : "Edit a setting to see the difference.")];
  const { differences: list, expires, warnings: doubts } = form.preview;
  const end = expires ? `Until ${moment(expires)}.` : form.renewed.size > 0 && "It would no longer end.";
  return [
    list.length > 0 ? differences(list) : h("p.muted", {}, "No value would change."),
    end && h("p", {}, end),
    warnings(doubts),
  ];
}

/** @param {Form} form */
function title({ verb, to, base, preview }) {
  if (verb !== "rollback") return `${verb === "pause" ? "Pause" : "Change"} ${base.name}`;
  return preview?.redoes ? `Redo r${preview.redoes} of ${base.name}` : `Restore r${to} of ${base.name}`;
}

/** @param {Form} form */
function contents(form) {
  const { base, verb, sending } = form;
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    apply(form);
  };
  return h(
    "form",
    { onsubmit, autocomplete: "off" },
    h(
      "header",
      {},
      h("h2", { id: "editor-title" }, title(form)),
      h("span.muted", {}, `from revision ${base.revision}`),
    ),
    h(
      "div.scroll",
      {},
      verb === "changes" && settingFields(form),
      verb === "pause"
        ? h("p", {}, "No task starts until it is resumed. The queue still fills, and timeouts go on.")
        : termFields(form),
      recordFields(form),
    ),
    h("div.preview", { role: "status", "aria-label": "Preview" }, h("h3", {}, "Preview"), preview(form)),
    h(
      "footer",
      {},
      !state.writable && h("p.muted", {}, "Read-only: without the admin token, you can only preview."),
      modal.escapeHint("Cancel"),
      sending && h("progress", { "aria-label": "Waiting for the service" }),
      button(sending ? "Close" : "Cancel", closeEditor, { key: "cancel" }),
      h(
        "button.primary",
        { type: "submit", "aria-disabled": !canApply(form) && "true" },
        sending ? "Applying…" : verb === "pause" ? "Pause" : "Apply",
      ),
    ),
  );
}

export const editor = () => modal.view(form && contents(form));
