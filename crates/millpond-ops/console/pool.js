// One pool or limiter: what is wrong, the figures behind that, and its tasks.

/** @import {Diagnosis, Status} from "./types.js" */
import { act } from "./actions.js";
import { charts } from "./charts.js";
import { h } from "./dom.js";
import { openEditor, openPause } from "./draft.js";
import { duration, moment, number, rate } from "./format.js";
import { alertList, badge, button, empty, tag, tiles } from "./parts.js";
import { limiterWaits, permitCards } from "./permits.js";
import { history, lastChange } from "./revisions.js";
import { settingsCard } from "./settings.js";
import { stacksCard } from "./stacks.js";
import { canChange, state } from "./store.js";
import { kinds, running } from "./tasks.js";
import { tuningCard } from "./tuning.js";
import { alertsOf, backlog, explain, givenUp, turnedAway, verdictOf, wastedPercent } from "./verdict.js";

/** @param {Status} status */
export function poolPage(status) {
  const diagnosis = state.diagnoses.get(status.name);
  const detail = state.detail?.name === status.name ? state.detail : null;
  const isPool = status.resource === "pool";
  return h(
    "main",
    { key: `pool ${status.name}` },
    h(
      "header.title",
      {},
      h("h1", { tabindex: -1 }, status.name),
      h("div.tags", {}, tag(status.resource), status.critical && tag("critical"), tag(`revision ${status.revision}`)),
      h(
        "div.buttons",
        {},
        isPool && pauseButton(status),
        button("Change settings", () => openEditor(status), { enabled: !state.failure }),
      ),
    ),
    verdictCard(status, diagnosis),
    detail && lastChange(status, detail.revisions),
    figures(status, diagnosis),
    detail ? charts(status, detail) : empty("Loading…"),
    tuningCard(status),
    isPool && detail && [running(detail, diagnosis), stacksCard(status.name), kinds(status, diagnosis)],
    detail?.permits && permitCards(detail.permits),
    detail && h("div.pair", {}, settingsCard(status), history(status, detail.revisions)),
  );
}

/** @param {Status} status */
function pauseButton(status) {
  const options = { key: "pause", enabled: canChange() && ["running", "paused"].includes(status.state) };
  return status.state === "paused"
    ? button("Resume", () => act(status, "resume"), options)
    : button("Pause", () => openPause(status), options);
}

/**
 * @param {Status} status
 * @param {Diagnosis} [diagnosis]
 */
function verdictCard(status, diagnosis) {
  const verdict = verdictOf(status);
  const { why, advice } = explain(status);
  // A summary may go on to name functions and call sites, which are too long for a headline.
  const [, lead, rest] = /^(.*?\.) (.*)$/s.exec(why) ?? [why, why, ""];
  const alerts = alertsOf(status.name);
  const findings = diagnosis?.findings ?? [];
  return h(
    "section.card.verdict.wide",
    { key: "diagnosis", class: verdict.tone, "aria-label": "Diagnosis" },
    h(
      "div.reasons",
      {},
      h("header", {}, badge(verdict), diagnosis?.since && h("span.muted", {}, `since ${moment(diagnosis.since)}`)),
      h("p.why", {}, lead),
      rest && h("p", {}, rest),
      findings.length > 0 &&
        h(
          "ul.findings",
          {},
          findings.map((text) => h("li", {}, text)),
        ),
      limiterWaits(status.recent),
    ),
    advice &&
      h(
        "div.remedy",
        {},
        h("p.advice", {}, h("b", {}, "What to do"), advice),
        diagnosis?.command && h("p", {}, h("code", {}, diagnosis.command)),
        diagnosis && suggestion(status, diagnosis),
      ),
    alerts.length > 0 && alertList(alerts, false),
  );
}

/**
 * @param {Status} status
 * @param {Diagnosis} diagnosis
 */
function suggestion(status, { change, command }) {
  const settings = Object.entries(change).map(([key, value]) =>
    key.endsWith("threads") && key !== "max_threads" ? `${value} threads` : `${key} = ${value}`,
  );
  // The editor has a field for each of the two settings that `threads` stands for.
  const { threads, ...rest } = change;
  const values = threads ? { ...rest, core_threads: threads, max_threads: threads } : rest;
  const options = { key: "suggestion", style: "primary", enabled: !state.failure };
  // The advice leaves the guard out where it would hold an adaptive limit still.
  const preview = () => openEditor(status, values, command?.includes(" --guard ") ? {} : { guard: "" });
  return settings.length > 0 && button(`Preview ${settings.join(", ")}`, preview, options);
}

/**
 * @param {Status} status
 * @param {Diagnosis} [diagnosis]
 */
function figures({ resource, gauges, recent }, diagnosis) {
  const usual = diagnosis?.since ? diagnosis.baseline : null;
  const isPool = resource === "pool";
  const [wait, run] = [recent.queue_wait_seconds, recent.run_time_seconds];
  const longest = Math.max(gauges.oldest_wait_seconds, gauges.oldest_job_wait_seconds);
  const oldest = longest > 0 ? `oldest for ${duration(longest)}` : "now";
  const wasted = wastedPercent(recent);
  const most =
    gauges.adaptive_limit === null
      ? `of at most ${gauges.max_threads ?? "∞"}`
      : `adaptive limit ${gauges.adaptive_limit}`;
  const all = [
    ["Arrivals", rate(recent.arrival_rate), usual ? `usually ${rate(usual.arrival_rate)}` : "last 10 s"],
    [
      "Goodput",
      rate(recent.goodput_rate),
      `${rate(turnedAway(recent))} turned away, ${rate(givenUp(recent))} cancelled`,
    ],
    ["Waiting", number(backlog(gauges)), oldest],
    [
      isPool ? "Busy threads" : "Permits in use",
      number(gauges.busy_threads),
      `${most}${wasted > 0 ? `, ${wasted}% wasted` : ""}`,
    ],
    [
      "Wait p99",
      duration(wait?.p99),
      usual?.queue_wait_seconds ? `usually ${duration(usual.queue_wait_seconds.p99)}` : `median ${duration(wait?.p50)}`,
    ],
    [
      isPool ? "Run p99" : "Hold p99",
      duration(run?.p99),
      usual?.run_time_seconds ? `usually ${duration(usual.run_time_seconds.p99)}` : `median ${duration(run?.p50)}`,
    ],
  ];
  return tiles(all);
}
