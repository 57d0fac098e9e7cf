// The form that changes settings or pauses a pool.

/**
 * @import {Child} from "./dom.js"
 * @import {Form} from "./draft.js"
 */
import { author, keepAuthor } from "./actions.js";
import { h } from "./dom.js";
import { apply, closeEditor, discard, edited, form, isReady, request } from "./draft.js";
import { button, differences, warnings } from "./parts.js";
import { HINTS, boundsOf, keysOf } from "./settings.js";
import { state, statuses } from "./store.js";

/** The settings above the fold. */
const COMMON = 4;
const GUARDS = [
  ["10s", "10 seconds"],
  ["30s", "30 seconds"],
  ["2m", "2 minutes"],
  ["", "No guard"],
];
const LIVES = [
  ["", "Until changed"],
  ["15m", "15 minutes"],
  ["1h", "1 hour"],
  ["24h", "1 day"],
];

/**
 * @param {(text: string) => void} take
 * @returns {(event: {target: HTMLInputElement}) => void}
 */
const onText = (take) => (event) => take(event.target.value);

/**
 * @param {Form} form
 * @param {string} key
 */
function setting(form, key) {
  const { base, typed, unset } = form;
  const [value, bounds] = [typed.get(key) ?? String(base.settings[key]), boundsOf(base, key)];
  const oninput = onText((text) => {
    typed.set(key, text);
    edited(form);
  });
  const onchange = () => {
    if (!unset.delete(key)) unset.add(key);
    edited(form);
  };
  return h(
    "div.field",
    { key, class: value !== String(base.settings[key]) && "changed" },
    h("label", { for: `set-${key}` }, h("code", {}, key)),
    h("input", {
      id: `set-${key}`,
      value,
      oninput,
      disabled: unset.has(key),
      spellcheck: "false",
      autocapitalize: "off",
      "aria-describedby": `hint-${key}`,
    }),
    h("small", { id: `hint-${key}` }, HINTS[key], bounds && h("b", {}, ` · bounds ${bounds}`)),
    base.origins[key].layer === "override" &&
      h(
        "label.check",
        {},
        h("input", { type: "checkbox", checked: unset.has(key), onchange, "aria-label": `End the override of ${key}` }),
        "End the override",
      ),
  );
}

/**
 * @param {Form} form
 * @param {"guard" | "life"} id
 * @param {string} label
 * @param {string[][]} choices
 * @param {string} hint
 */
function choice(form, id, label, choices, hint) {
  const onchange = onText((value) => {
    form[id] = value;
    edited(form);
  });
  return h(
    "div.field",
    { key: id },
    h("label", { for: id }, label),
    h(
      "select",
      { id, value: form[id], onchange },
      choices.map(([value, text]) => h("option", { value }, text)),
    ),
    h("small", {}, hint),
  );
}

/**
 * @param {Form} form
 * @returns {Child[]}
 */
function preview(form) {
  const now = statuses(state.overview).find(({ name }) => name === form.base.name);
  if (form.problem && now && now.revision !== form.base.revision) {
    const changed = keysOf(now).filter((key) => now.settings[key] !== form.base.settings[key]);
    const rebase = () => {
      form.base = now;
      document.getElementById("reason")?.focus();
      edited(form);
    };
    return [
      h("p.problem", {}, `It has moved on to revision ${now.revision} since you opened this form:`),
      differences(changed.map((key) => ({ key, old: form.base.settings[key], new: now.settings[key] }))),
      button(`Keep my edits and preview on revision ${now.revision}`, rebase, { style: "small" }),
    ];
  }
  if (form.problem) return [h("p.problem", {}, form.problem)];
  if (!form.preview) return [h("p.muted", {}, request(form) ? "Checking…" : "Edit a setting to see the difference.")];
  const { differences: list, warnings: doubts } = form.preview;
  return [list.length > 0 ? differences(list) : h("p.muted", {}, "No value would change."), warnings(doubts)];
}

/** @param {Form} form */
function contents(form) {
  const { base, verb } = form;
  const keys = keysOf(base);
  const fields = keys.map((key) => setting(form, key));
  const rare = keys.slice(COMMON).some((key) => form.typed.has(key));
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    apply(form);
  };
  const onreason = onText((text) => {
    form.reason = text;
  });
  return h(
    "form",
    { onsubmit, autocomplete: "off" },
    h(
      "header",
      {},
      h("h2", { id: "editor-title" }, `${verb === "pause" ? "Pause" : "Change"} ${base.name}`),
      h("span.muted", {}, `from revision ${base.revision}`),
    ),
    h(
      "div.scroll",
      {},
      verb === "pause"
        ? h("p", {}, "No task starts until it is resumed. The queue still fills, and timeouts go on.")
        : [
            h("div.fields", { key: "common" }, fields.slice(0, COMMON)),
            fields.length > COMMON &&
              h(
                "details",
                { open: rare },
                h("summary", {}, "More settings"),
                h("div.fields", {}, fields.slice(COMMON)),
              ),
            h(
              "div.fields",
              { key: "terms" },
              choice(form, "guard", "Guard", GUARDS, "Reverts the change if things get worse"),
              choice(form, "life", "Lasts", LIVES, "Then the earlier value returns"),
            ),
          ],
      h(
        "div.fields",
        { key: "record" },
        h(
          "div.field",
          {},
          h("label", { for: "reason" }, "Reason"),
          h("input", {
            id: "reason",
            required: true,
            value: form.reason,
            oninput: onreason,
            placeholder: "For the history",
          }),
        ),
        h(
          "div.field",
          {},
          h("label", { for: "author" }, "Your name"),
          h("input", { id: "author", value: author(), oninput: onText(keepAuthor), placeholder: "Optional" }),
        ),
      ),
    ),
    h("div.preview", { role: "status", "aria-label": "Preview" }, h("h3", {}, "Preview"), preview(form)),
    h(
      "footer",
      {},
      !state.writable && h("p.muted", {}, "Read-only: the service has no admin token, so you can only preview."),
      button("Cancel", closeEditor),
      h(
        "button.primary",
        { type: "submit", "aria-disabled": !isReady(form) && "true" },
        verb === "pause" ? "Pause" : "Apply",
      ),
    ),
  );
}

export const editor = () =>
  h("dialog", { id: "editor", "aria-labelledby": "editor-title", onclose: discard }, form && contents(form));
