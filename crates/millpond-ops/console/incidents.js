// The recorded incidents, newest first.

/** @import {IncidentList, IncidentSummary} from "./types.js" */
import { h } from "./dom.js";
import { Feed } from "./feed.js";
import { capital, duration, moment } from "./format.js";
import { feedProblem } from "./job-parts.js";
import { badge, card, empty, severityTone, warnings } from "./parts.js";

/** The service reads every file for the list. */
const REST_MS = 3000;

/** @type {Feed<IncidentList>} */
export const incidentList = new Feed(REST_MS);

/** @param {IncidentSummary} summary */
export const about = ({ names }) => (names.length > 0 ? names.join(", ") : "the service");

/** @param {IncidentSummary} summary */
export const severityBadge = ({ severity }) => badge({ tone: severityTone(severity), label: capital(severity) });

/** @param {IncidentSummary} summary */
export function endBadge({ state, began, ended, written }) {
  const lasted = duration(Math.round((Date.parse(ended ?? written) - Date.parse(began)) / 1000));
  if (state === "open") return badge({ tone: "bad", label: "Still open" });
  if (state === "over") return badge({ tone: "good", label: `Over after ${lasted}` });
  if (state === "shut-down") return badge({ tone: "idle", label: `Shut down after ${lasted}` });
  return badge({ tone: "warn", label: "No end recorded" });
}

/** @param {IncidentSummary} summary */
function item(summary) {
  const { id, began, headline, host } = summary;
  return h(
    "li",
    { key: id },
    h(
      "div",
      {},
      h("a", { href: `#incident=${encodeURIComponent(id)}` }, h("b", {}, `${moment(began)} · ${about(summary)}`)),
      severityBadge(summary),
      endBadge(summary),
      h("span.muted", {}, host),
    ),
    h("p", {}, headline),
  );
}

/** @param {IncidentList} list */
function listCard({ dir, incidents, unreadable }) {
  if (dir === null) {
    const advice = ["The service records no incidents. Set ", h("code", {}, "dir"), " under "];
    return h("div.card", {}, h("p.empty", {}, advice, h("code", {}, "[incidents]"), " in its config."));
  }
  return card(
    "Recorded",
    h("code.muted", {}, dir),
    incidents.length > 0 ? h("ul.rows", {}, incidents.map(item)) : empty("There has been no incident."),
    warnings(unreadable),
  );
}

export function incidentsPage() {
  const { value, failure } = incidentList;
  return h(
    "main",
    { key: "incidents" },
    h("header.title", {}, h("h1", { tabindex: -1 }, "Incidents")),
    feedProblem(incidentList),
    value ? listCard(value) : !failure && empty("Loading…"),
  );
}
