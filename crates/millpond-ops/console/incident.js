// One incident, told from its file: what happened when, and the inside of each pool that it involved.

/**
 * @import {Child} from "./dom.js"
 * @import {Incident, IncidentMoment, IncidentSubject, LeftBehind} from "./types.js"
 */
import { accountText } from "./account.js";
import { chartGrid, chartsOf } from "./charts.js";
import { h } from "./dom.js";
import { Feed } from "./feed.js";
import { count, duration, exact, moment, setting, words } from "./format.js";
import { about, endBadge, severityBadge } from "./incidents.js";
import { feedProblem } from "./job-parts.js";
import { badge, card, empty, fact, severityTone, tag } from "./parts.js";
import { linkIfKnown, permitCards } from "./permits.js";
import { stackGroups } from "./stacks.js";
import { taskTable } from "./tasks.js";
import { labelOf } from "./verdict.js";

/** A file is large, and is rewritten only now and then. */
const REST_MS = 10_000;

/** @type {Feed<Incident>} */
export const openIncident = new Feed(REST_MS);

export function incidentPage() {
  const { value: incident, failure } = openIncident;
  const summary = incident?.summary;
  return h(
    "main",
    { key: "incident" },
    h(
      "header.title",
      {},
      h("h1", { tabindex: -1 }, summary ? `Incident in ${about(summary)}` : "Incident"),
      summary && h("div.tags", {}, severityBadge(summary), endBadge(summary)),
    ),
    feedProblem(openIncident),
    incident
      ? [
          outline(incident),
          story(incident),
          ...incident.left_behind.map(leftBehind),
          ...incident.subjects.map((one) => subjectSection(one, incident)),
        ]
      : !failure && empty("Loading…"),
  );
}

/** @param {Incident} incident */
function outline({ summary, executors, jobs, health }) {
  const { id, headline, began, ended, written, state, host, process_id: process } = summary;
  const noEnd = `It still went on at ${moment(written)}. The process was killed after that, or is another that still runs.`;
  const problems = [health.source?.error, health.history_file_error, ...health.problems].filter(Boolean);
  return card(
    "What happened",
    h("code.muted", {}, `incident-${id}.json`),
    h(
      "dl.facts",
      {},
      fact("Worst alert", headline),
      fact("Began", moment(began)),
      fact("Ended", ended ? moment(ended) : state === "open" ? `Not yet, as of ${moment(written)}` : noEnd),
      fact("Process", `${process} on ${host}`),
      executors.map(({ name, worst_delay_seconds: worst }) =>
        fact(`Executor ${name}`, `A scheduling delay of up to ${duration(worst)}`),
      ),
      jobs.map(({ name, error, waiting, running, dead }) =>
        fact(`Jobs: ${name}`, error ?? `${exact(waiting)} waiting, ${exact(running)} running, ${exact(dead)} dead`),
      ),
      problems.map((text) => fact("Problem", text)),
    ),
  );
}

/** @param {IncidentSubject} subject */
const troubleBegan = ({ first, last }) => first.diagnosis.since ?? last?.diagnosis.since;

/** @param {Incident} incident */
function story({ summary, changes, subjects, alerts }) {
  /** @type {{time: string, name: string?, what: Child[]}[]} */
  const events = changes.map((record) => ({ time: record.time, name: record.name, what: [accountText(record)] }));
  for (const one of subjects) {
    const time = troubleBegan(one);
    if (time) events.push({ time, name: one.name, what: ["The trouble began."] });
    for (const { time: moved, from, to, evidence } of one.limit_moves) {
      events.push({ time: moved, name: one.name, what: [`The limit moved from ${from} to ${to}: ${evidence}.`] });
    }
  }
  for (const { alert, ended } of alerts) {
    const { name, rule, severity, since } = alert;
    const fired = badge({ tone: severityTone(severity), label: words(rule) });
    events.push({ time: since, name, what: [fired, " ", alert.summary] });
    if (ended) events.push({ time: ended, name, what: [badge({ tone: "good", label: words(rule) }), " Resolved."] });
  }
  if (summary.state === "shut-down" && summary.ended) {
    events.push({ time: summary.ended, name: null, what: ["The service shut down."] });
  }
  events.sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
  const items = events.map(({ time, name, what }) =>
    h("li", {}, h("time.muted", {}, moment(time)), h("b", {}, name), h("p", {}, what)),
  );
  return card("Timeline", null, h("ol.rows.events", {}, items));
}

/** @param {LeftBehind} left */
function leftBehind({ name, unstarted, interrupted, still_running: running }) {
  const lists = Object.entries({ "still running": running, interrupted, unstarted }).filter(([, it]) => it.count > 0);
  return card(
    `Left behind in ${name}`,
    h("span.muted", {}, "At the shutdown"),
    lists.map(([fate, { count: total, first }]) => {
      const part = first.length < total ? `; the first ${first.length}` : "";
      const title = h("summary", {}, `${count(total, "task")} ${fate}${part}`);
      return h("details", { key: fate, open: first === running.first }, title, taskTable(first));
    }),
  );
}

/**
 * @param {IncidentMoment} seen
 * @param {boolean} isPool
 * @returns {Child[]}
 */
function inside({ time, diagnosis, running, stacks, permits }, isPool) {
  const { cause, summary, findings, advice } = diagnosis;
  const tone = cause === "healthy" ? "good" : "warn";
  return [
    h(
      "div.card.verdict",
      { class: tone },
      h("header", {}, badge({ tone, label: labelOf(cause) }), h("span.muted", {}, `at ${moment(time)}`)),
      h("p.why", {}, summary),
      findings.length > 0 &&
        h(
          "ul.findings",
          {},
          findings.map((text) => h("li", {}, text)),
        ),
      cause !== "healthy" && h("p.advice", {}, h("b", {}, "The advice then"), advice),
    ),
    stacks && card("Stacks", h("span.muted", {}, `Taken at ${moment(stacks.time)}`), stackGroups(stacks)),
    running.length > 0 &&
      h(
        "details.card",
        { open: !stacks },
        h("summary", {}, `${count(running.length, "running task")}, oldest first`),
        taskTable(running),
      ),
    ...(isPool ? [] : permitCards(permits)),
  ];
}

/**
 * @param {IncidentSubject} subject
 * @param {Incident} incident
 */
function subjectSection(subject, { summary, changes }) {
  const { name, resource, settings, series, first, between, last } = subject;
  // An alert may fire before the diagnosis has found anything, and then the later moment says more.
  const [shown, folded] = last && first.diagnosis.cause === "healthy" ? [last, first] : [first, last];
  const isPool = resource === "pool";
  const events = {
    revisions: changes.filter((record) => record.name === name),
    since: troubleBegan(subject) ?? summary.began,
    until: summary.ended,
  };
  const values = Object.entries(settings).map(([key, value]) => fact(key, setting(key, value)));
  return h(
    "section.subject",
    { key: name, "aria-label": name },
    h("header.title", {}, h("h2", {}, linkIfKnown(name)), tag(resource)),
    inside(shown, isPool),
    series.length > 0 && chartGrid(chartsOf(isPool, series), series, events),
    between.map((then) =>
      h(
        "details",
        { key: then.time },
        h("summary", {}, `At ${moment(then.time)}: ${words(then.diagnosis.cause)}`),
        h("div.subject", {}, inside(then, isPool)),
      ),
    ),
    folded &&
      h(
        "details",
        { key: "folded" },
        h(
          "summary",
          {},
          `When ${folded === first ? "first recorded" : "last seen in trouble"}, at ${moment(folded.time)}`,
        ),
        h("div.subject", {}, inside(folded, isPool)),
      ),
    h("details.card", { key: "settings" }, h("summary", {}, "Its settings then"), h("dl.facts", {}, values)),
  );
}
