// The frame around the views: the address, the token, and the state of the connection.

import { forgetToken, hasToken, keepToken } from "./api.js";
import { h, isSelected, patch } from "./dom.js";
import { closeEditor } from "./draft.js";
import { editor } from "./editor.js";
import { fleetPage } from "./fleet.js";
import { capital, moment } from "./format.js";
import { closeQuestion, question } from "./job-actions.js";
import { followJobs, refreshJobs } from "./job-feeds.js";
import { jobPage } from "./job.js";
import { overviewPage } from "./overview.js";
import { badge, button, jobsAddress } from "./parts.js";
import { poolPage } from "./pool.js";
import { queuePage } from "./queue.js";
import { drawWith, onOverview, refresh, show, state, statuses } from "./store.js";
import { hurts, queueHurts } from "./verdict.js";

const root = /** @type {HTMLElement} */ (document.getElementById("app"));

const isLocked = () => state.failure?.kind === "unauthorized";

/**
 * One field of the address's fragment. `URLSearchParams` would turn a token's `+` into a space.
 * @param {string} name
 */
function field(name) {
  const pair = location.hash
    .slice(1)
    .split("&")
    .find((part) => part.startsWith(`${name}=`));
  return pair ? new URLSearchParams(pair.replaceAll("+", "%2B")).get(name) : null;
}

function followAddress() {
  const token = field("token");
  if (token !== null) {
    keepToken(token);
    const address = new URL(location.href);
    address.hash = address.hash
      .slice(1)
      .split("&")
      .filter((part) => !part.startsWith("token="))
      .join("&");
    history.replaceState(null, "", address);
  }
  closeEditor();
  closeQuestion();
  const queue = field("jobs");
  show({
    jobs: queue
      ? { queue, job: field("job"), state: field("state"), kind: field("kind"), before: field("before") }
      : null,
    name: field("pool"),
    onFleet: field("view") === "fleet",
    cursor: null,
    notice: null,
    ...(token !== null && { failure: null, overview: null }),
  });
  refresh();
}

function signIn() {
  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  const onsubmit = (event) => {
    event.preventDefault();
    keepToken(String(new FormData(event.target).get("token")));
    refresh();
  };
  return h(
    "main.alone",
    { key: "sign-in" },
    h(
      "form.card",
      { onsubmit },
      h("h1", {}, "Enter the admin token"),
      h(
        "p.muted",
        {},
        "The service reads it from the variable that its config names in ",
        h("code", {}, "token_env"),
        ". It is kept in this tab only.",
      ),
      h(
        "div.field",
        {},
        h("label", { for: "token" }, "Token"),
        h("input", {
          id: "token",
          name: "token",
          type: "password",
          required: true,
          autofocus: true,
          autocomplete: "off",
        }),
      ),
      hasToken() && h("p.problem", { role: "alert" }, "The service refused that token."),
      h("button.primary", { type: "submit" }, "Open the console"),
    ),
  );
}

function signOut() {
  forgetToken();
  location.reload();
}

/**
 * @param {string} title
 * @param {string} text
 */
function message(title, text) {
  return h("main.alone", { key: title }, h("div.card", {}, h("h1", { tabindex: -1 }, title), h("p.muted", {}, text)));
}

const openQueue = () => state.overview?.jobs.find(({ name }) => name === state.jobs?.queue);

function page() {
  const { overview, failure, name, jobs } = state;
  if (isLocked()) return signIn();
  if (!overview) {
    return failure
      ? message("Cannot reach the service", `${capital(failure.message)}. Trying again every second.`)
      : message("Connecting…", location.host);
  }
  if (state.onFleet) return fleetPage(state.fleet, state.fleetFailure);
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
    h(
      "nav",
      { "aria-label": "Breadcrumb" },
      h("a.brand", { href: "#" }, h("img", { src: "console/icon.svg", alt: "" }), "Millpond"),
      onOverview() ? h("span.muted", {}, location.host) : h("a", { href: "#" }, "← All pools"),
      connected && queue && h("a", { key: "jobs", href: jobsAddress({ queue: queue.name }) }, "Jobs"),
      connected && state.overview?.fleet && !state.onFleet && h("a", { href: "#view=fleet" }, "Fleet"),
    ),
    connected &&
      h(
        "div.buttons",
        {},
        !state.writable && badge({ tone: "idle", label: "Read-only" }),
        badge(connection()),
        hasToken() && button("Sign out", signOut, { style: "small" }),
      ),
  );
}

function title() {
  if (state.onFleet) return "Fleet";
  if (state.jobs) return state.jobs.job ? `Job ${state.jobs.job}` : `Jobs: ${state.jobs.queue}`;
  return state.name ?? "Overview";
}

function render() {
  followJobs(openQueue()?.operable && !isLocked() ? state.jobs : null);
  const { failure, notice, overview } = state;
  const stale = failure && overview && !isLocked();
  const hurting = statuses(overview).filter(hurts).length + (overview?.jobs.filter(queueHurts).length ?? 0);
  const prefix = failure ? "(?) " : hurting > 0 ? `(${hurting}) ` : "";
  document.title = `${prefix}${title()} · Millpond`;
  root.classList.toggle("stale", !!stale);
  patch(root, [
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
  document.querySelector("h1")?.focus({ preventScroll: true });
});
document.addEventListener("visibilitychange", () => document.hidden || Promise.all([refresh(), refreshJobs()]));
followAddress();
