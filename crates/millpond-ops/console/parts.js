// The pieces that several views share.

/**
 * @import {Child} from "./dom.js"
 * @import {Alert, Difference, JobPlace} from "./types.js"
 */
import { h } from "./dom.js";
import { moment, setting, words } from "./format.js";

/** @param {string} name */
export const addressOf = (name) => `#pool=${encodeURIComponent(name)}`;

/** @param {string} name */
export const linkTo = (name) => h("a.name", { href: addressOf(name) }, name);

/** @param {JobPlace} place */
export function jobsAddress({ queue, job, state, kind, before }) {
  const fields = Object.entries({ jobs: queue, job, state, kind, before });
  return `#${fields.flatMap(([name, value]) => (value ? [`${name}=${encodeURIComponent(value)}`] : [])).join("&")}`;
}

/** @param {string} name */
export const executorAddress = (name) => `#executor=${encodeURIComponent(name)}`;

/**
 * A job queue may have the same name as a pool, so only the rule says which an alert is about.
 * @param {Alert} alert
 */
export function subjectOf({ rule }) {
  if (rule.startsWith("jobs_")) return "jobs";
  return rule.startsWith("executor_") ? "executor" : "pool";
}

/** @param {string} severity */
export const severityTone = (severity) => (severity === "critical" ? "bad" : "warn");

/**
 * Where to look into an alert about the queue of that name.
 * @param {string} queue
 * @param {Alert} [alert]
 */
export const alertAddress = (queue, alert) =>
  jobsAddress({ queue, state: alert?.rule === "jobs_dead" ? "dead" : null });

/**
 * @param {string} term
 * @param {Child[]} value
 */
export const fact = (term, ...value) => h("div", { key: term }, h("dt", {}, term), h("dd", {}, value));

/** @param {{tone: string, label: string}} verdict */
export const badge = ({ tone, label }) => h("span.badge", { class: tone }, label);

/** @param {string} text */
export const tag = (text) => h("span.tag", {}, text);

/** @param {string} text */
export const empty = (text) => h("p.empty", {}, text);

/**
 * @param {string} title
 * @param {Child} aside
 * @param {(Child | Child[])[]} body
 */
export function card(title, aside, ...body) {
  const head = h("header", {}, h("h2", {}, title), aside);
  return h("section.card", { key: title, "aria-label": title }, head, ...body);
}

/** @param {string[][]} all Each figure's name, value and note. */
export function tiles(all) {
  const items = all.map(([term, value, note]) =>
    h("div", { key: term }, h("dt", {}, term), h("dd", {}, value), h("dd.muted", {}, note)),
  );
  return h("dl.card.tiles", { class: all.length === 4 && "four" }, items);
}

/**
 * A button that cannot be used stays focusable, so that a refresh never drops the focus.
 * @param {string} label
 * @param {() => unknown} action
 * @param {{style?: string, enabled?: boolean, key?: string}} [options]
 */
export function button(label, action, { style, enabled = true, key = label } = {}) {
  /** @param {MouseEvent} event The second half of a double click must not undo the first. */
  const onclick = (event) => enabled && event.detail < 2 && action();
  const props = { key, type: "button", class: style, "aria-disabled": !enabled && "true", onclick };
  return h("button", props, label);
}

/**
 * @param {string[]} columns Titles. One that starts with `>` is over figures.
 * @param {{key: string, cells: (Child | Child[])[]}[]} rows
 */
export function table(columns, rows) {
  const titles = columns.map((title) => title.replace(/^>/, ""));
  const styles = columns.map((title) => title.startsWith(">") && "figure");
  const head = titles.map((title, i) => h("th", { scope: "col", class: styles[i] }, title));
  const body = rows.map(({ key, cells }) =>
    h(
      "tr",
      { key },
      cells.map((cell, i) => h("td", { class: styles[i], "data-title": titles[i] }, cell)),
    ),
  );
  return h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
}

/** @param {Difference} change */
export const changeText = ({ key, old, new: next }) => `${key} ${setting(key, old)} → ${setting(key, next)}`;

/** @param {Difference[]} list */
export function differences(list) {
  const items = list.map((change) =>
    h(
      "li",
      { key: change.key },
      h("code", {}, change.key),
      " ",
      h("del", {}, setting(change.key, change.old)),
      " → ",
      h("ins", {}, setting(change.key, change.new)),
    ),
  );
  return h("ul.differences", {}, items);
}

/** @param {string[]} list */
export function warnings(list) {
  return (
    list.length > 0 &&
    h(
      "ul.warnings",
      {},
      list.map((text) => h("li", {}, text)),
    )
  );
}

/**
 * @param {Alert[]} alerts
 * @param {boolean} named Whether to say whose each is.
 */
export function alertList(alerts, named) {
  const items = alerts.map((alert) => {
    const { rule, name, severity, summary, since, time, recovering } = alert;
    const addresses = { jobs: alertAddress, executor: executorAddress, pool: addressOf };
    const subject = name !== null && h("a.name", { href: addresses[subjectOf(alert)](name, alert) }, name);
    return h(
      "li",
      { key: `${rule} ${name}` },
      h(
        "div",
        {},
        badge({ tone: severityTone(severity), label: words(rule) }),
        recovering && badge({ tone: "info", label: "Recovering" }),
        named && subject,
        h("span.muted", {}, `${severity}, since ${moment(since)}`),
      ),
      h("p", {}, summary, h("span.muted", {}, ` As of ${moment(time)}.`)),
    );
  });
  return h("ul.rows", {}, items);
}
