// The frame around the views: the address, the token, and the state of the connection.

/** @import {Health} from "./types.js" */
import { field, setField } from "./address.js";
import { hasToken, keepToken, poolPath } from "./api.js";
import { rangeInAddress } from "./charts.js";
import { draw, focusHeading, h, isSelected } from "./dom.js";
import { closeEditor } from "./draft.js";
import { editor } from "./editor.js";
import { executorPage, executorSeries } from "./executor.js";
import { fleetPage } from "./fleet.js";
import { capital, moment } from "./format.js";
import { incidentPage, openIncident } from "./incident.js";
import { incidentList, incidentsPage } from "./incidents.js";
import { closeQuestion, question } from "./job-actions.js";
import { followJobs, refreshJobs } from "./job-feeds.js";
import { jobPage } from "./job.js";
import { overviewPage } from "./overview.js";
import { badge, button, jobsAddress } from "./parts.js";
import { poolPage } from "./pool.js";
import { queuePage } from "./queue.js";
import { signIn, signOut } from "./sign-in.js";
import { drawWith, onOverview, refresh, show, state, statuses } from "./store.js";
import { executorHurts, hurts, queueHurts } from "./verdict.js";

const root = /** @type {HTMLElement} */ (document.getElementById("app"));

const isLocked = () => state.failure?.kind === "unauthorized";

function followAddress() {
  const token = field("token");
  if (token !== null) {
    keepToken(token);
    setField("token", null);
  }
  closeEditor();
  closeQuestion();
  const queue = field("jobs");
  show({
    jobs: queue
      ? { queue, job: field("job"), state: field("state"), kind: field("kind"), before: field("before") }
      : null,
    name: field("pool"),
    executor: field("executor"),
    incident: field("incident"),
    onIncidents: field("view") === "incidents",
    onFleet: field("view") === "fleet",
    range: rangeInAddress(),
    allTasks: false,
    cursor: null,
    notice: null,
    ...(token !== null && { failure: null, overview: null }),
  });
  refresh();
}

/**
 * @param {string} title
 * @param {string} text
 */
function message(title, text) {
  return h("main.alone", { key: title }, h("div.card", {}, h("h1", { tabindex: -1 }, title), h("p.muted", {}, text)));
}

const openQueue = () => state.overview?.jobs.find(({ name }) => name === state.jobs?.queue);
const openExecutor = () => state.overview?.executors.find(({ name }) => name === state.executor);

function page() {
  const { overview, failure, name, jobs } = state;
  if (isLocked()) return signIn();
  if (!overview) {
    return failure
      ? message("Cannot reach the service", `${capital(failure.message)}. Trying again every second.`)
      : message("Connecting…", location.host);
  }
  if (state.onFleet) return fleetPage(state.fleet, state.fleetFailure);
  if (state.incident) return incidentPage();
  if (state.onIncidents) return incidentsPage();
  if (state.executor) {
    const executor = openExecutor();
    if (executor) return executorPage(executor);
    return message("No such executor", `The service watches no executor named “${state.executor}”.`);
  }
  if (jobs) {
    const queue = openQueue();
    if (!queue) return message("No such job queue", `The service watches no job queue named “${jobs.queue}”.`);
    return jobs.job && queue.operable ? jobPage(queue, jobs.job) : queuePage(queue, overview.jobs, jobs);
  }
  if (name === null) return overviewPage(overview);
  const status = statuses(overview).find((other) => other.name === name);
  return status ? poolPage(status) : message("No such pool", `The service has no pool or limiter named “${name}”.`);
}

function connection() {
  if (state.failure) return { tone: "bad", label: "Disconnected" };
  return isSelected(root) ? { tone: "info", label: "Selection held" } : { tone: "good", label: "Live" };
}

function bar() {
  const connected = state.overview !== null && !isLocked();
  const queue = openQueue() ?? state.overview?.jobs[0];
  return h(
    "header.bar",
    {},
    h("a.brand", { href: "#" }, h("img", { src: "console/icon.svg", alt: "" }), "Millpond"),
    h(
      "nav",
      { "aria-label": "Pages" },
      onOverview() ? h("span.muted", {}, location.host) : h("a", { href: "#" }, "← All pools"),
      connected && queue && h("a", { key: "jobs", href: jobsAddress({ queue: queue.name }) }, "Jobs"),
      connected && state.overview?.fleet && !state.onFleet && h("a", { href: "#view=fleet" }, "Fleet"),
      connected && !state.onIncidents && h("a", { key: "incidents", href: "#view=incidents" }, "Incidents"),
    ),
    h(
      "div.buttons",
      {},
      connected && !state.writable && badge({ tone: "idle", label: "Read-only" }),
      connected && badge(connection()),
      // A token may be why the service cannot be reached, so there is always a way back to the form.
      hasToken() && !isLocked() && button("Sign out", signOut, { style: "small" }),
    ),
  );
}

/**
 * What is wrong with the service itself, which matters on every page.
 * @param {Health} health
 */
function healthBanners({ source, history_file_error: historyError, problems }) {
  const texts = [
    source?.error && "The config cannot be used, so the last good settings are in force.",
    historyError && "The history file cannot be written, so a restart may undo changes.",
    problems.length > 0 && `${capital(problems[0])}${problems.length > 1 ? `; and ${problems.length - 1} more` : ""}.`,
  ].filter(Boolean);
  const where = onOverview() ? "See Service, below." : h("a", { href: "#" }, "See Service, on the overview.");
  const banners = texts.map((text) => h("p.banner.warn", { role: "alert" }, text, " ", where));
  return banners.length > 0 && h("div.banners", {}, banners);
}

function title() {
  if (state.onFleet) return "Fleet";
  if (state.jobs) return state.jobs.job ? `Job ${state.jobs.job}` : `Jobs: ${state.jobs.queue}`;
  if (state.incident) return `Incident ${state.incident}`;
  if (state.onIncidents) return "Incidents";
  return state.executor ?? state.name ?? "Overview";
}

/** Points each feed at what the page shows, and stops the others. */
function followFeeds() {
  const isIn = state.overview !== null && !isLocked();
  const { executor, incident, range } = state;
  followJobs(isIn && openQueue()?.operable ? state.jobs : null);
  executorSeries.follow(isIn && executor && openExecutor() ? poolPath(executor, `series?seconds=${range}`) : null);
  incidentList.follow(isIn && state.onIncidents ? "incidents" : null);
  openIncident.follow(isIn && incident ? `incidents/${encodeURIComponent(incident)}` : null);
}

function render() {
  followFeeds();
  const { failure, notice, overview } = state;
  const stale = failure && overview && !isLocked();
  const { jobs = [], executors = [] } = overview ?? {};
  const hurting = [...statuses(overview).filter(hurts), ...jobs.filter(queueHurts), ...executors.filter(executorHurts)]
    .length;
  const prefix = failure ? "(?) " : hurting > 0 ? `(${hurting}) ` : "";
  document.title = `${prefix}${title()} · Millpond`;
  root.classList.toggle("stale", !!stale);
  draw(root, [
    h(
      "div.top",
      {},
      bar(),
      stale &&
        h(
          "p.banner.bad",
          { role: "alert" },
          h("b", {}, "Connection lost: "),
          `${failure.message}. These figures are from ${moment(state.updated)}. Trying again every second.`,
        ),
    ),
    overview && !isLocked() && healthBanners(overview.health),
    page(),
    editor(),
    question(),
    h(
      "div.notices",
      { role: "status" },
      notice &&
        h(
          "div.notice",
          { class: notice.tone },
          h("p", {}, notice.text),
          button("Dismiss", () => show({ notice: null }), { style: "small" }),
        ),
    ),
  ]);
}

drawWith(render);
addEventListener("hashchange", () => {
  const before = title();
  followAddress();
  // A new filter leaves the reader where they are, at the list that it changes.
  if (state.jobs && title() === before) {
    document.querySelector(".card:has(> .filters)")?.scrollIntoView({ block: "nearest" });
    return;
  }
  scrollTo(0, 0);
  focusHeading();
});
document.addEventListener("visibilitychange", () => document.hidden || Promise.all([refresh(), refreshJobs()]));
followAddress();
