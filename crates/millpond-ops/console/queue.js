// One queue of durable jobs: its kinds, its schedules, and the jobs that match the address.

/** @import {Job, JobKind, JobPlace, JobQueue, JobSchedule, JobState} from "./types.js" */
import { h } from "./dom.js";
import { capital, count, duration, exact, moment, relative } from "./format.js";
import { actionButton } from "./job-actions.js";
import { listing, totals } from "./job-feeds.js";
import { STATES, attemptsOf, feedProblem, pausedBadge, printable, progressOf, stateBadge } from "./job-parts.js";
import { jobsCard } from "./jobs.js";
import { alertList, badge, card, empty, jobsAddress, table } from "./parts.js";
import { queueAlerts, queueVerdict } from "./verdict.js";

/**
 * @param {JobQueue} queue
 * @param {JobQueue[]} all
 * @param {JobPlace} place
 */
export function queuePage(queue, all, place) {
  const alerts = queueAlerts(queue.name);
  const others = all.filter((other) => other !== queue);
  return h(
    "main",
    { key: "queue" },
    h(
      "header.title",
      {},
      h("h1", { tabindex: -1 }, `Jobs: ${queue.name}`),
      badge(queueVerdict(queue)),
      others.length > 0 &&
        h(
          "nav.queues",
          { "aria-label": "Other queues" },
          h("span.muted", {}, "Other queues:"),
          others.map(({ name }) => h("a", { key: name, href: jobsAddress({ queue: name }) }, name)),
        ),
    ),
    alerts.length > 0 && card("Firing alerts", null, alertList(alerts, false)),
    queue.operable
      ? [kinds(queue.name), schedules(queue.name), jobs(place)]
      : [
          jobsCard(queue),
          h("p.muted", {}, "This queue gives only counts, so its jobs cannot be listed or changed here."),
        ],
  );
}

/** @param {string} queue */
function kinds(queue) {
  const all = totals.value?.kinds;
  const columns = ["Kind", ...STATES.map((state) => `>${capital(state)}`), ">Oldest wait", ">"];
  const rows = all?.map((kind) => kindRow(queue, kind)) ?? [];
  return card(
    "Kinds",
    totals.value && h("span.muted", {}, `Counted at ${moment(totals.value.time)}`),
    feedProblem(totals),
    rows.length > 0 && h("div.kinds", {}, table(columns, rows)),
    rows.length === 0 && !totals.failure && empty(all ? "The store has no jobs." : "Counting…"),
  );
}

/**
 * @param {string} queue
 * @param {JobKind} counts
 */
function kindRow(queue, counts) {
  const { kind, paused, waiting, oldest_wait_seconds: oldest } = counts;
  const name = printable(kind);
  /** @param {JobState} state */
  const figure = (state) => {
    if (counts[state] === 0) return h("span.muted", {}, "0");
    const [href, text] = [jobsAddress({ queue, kind, state }), exact(counts[state])];
    return h("a", { href, class: state === "dead" && "loss", "aria-label": `${text} ${state}: ${name}` }, text);
  };
  const common = { queue, body: { kind }, style: "small" };
  const toggle = paused
    ? actionButton({ ...common, label: "Resume", path: "resume", done: () => `Resumed “${name}”.` })
    : actionButton({
        ...common,
        label: "Pause",
        path: "pause",
        done: () => `Paused “${name}”.`,
        question: {
          title: `Pause “${name}”?`,
          text: "No worker of any instance starts this kind until it is resumed, even after a restart. Running jobs finish, and new ones wait.",
          yes: "Pause the kind",
        },
      });
  const title = [h("a.name", { href: jobsAddress({ queue, kind }) }, name), " ", paused && pausedBadge()];
  return { key: kind, cells: [title, ...STATES.map(figure), duration(waiting > 0 ? oldest : null), toggle] };
}

/** @param {string} queue */
function schedules(queue) {
  const rows = totals.value?.schedules.map((schedule) => scheduleRow(queue, schedule)) ?? [];
  const columns = ["Name", "Kind", "When", "Last run", "Next run", ">"];
  return rows.length > 0 && card("Schedules", null, h("div.schedules", {}, table(columns, rows)));
}

/**
 * @param {string} queue
 * @param {JobSchedule} schedule
 */
function scheduleRow(queue, { name, kind, expression, zone, last_run, last_job, last_state, next_run, active }) {
  const paused = totals.value?.kinds.some((other) => other.kind === kind && other.paused);
  // A job that has been pruned has no state, and no page to link to.
  const last =
    last_run && last_state
      ? [h("a", { href: jobsAddress({ queue, job: String(last_job) }) }, moment(last_run)), " ", stateBadge(last_state)]
      : last_run
        ? moment(last_run)
        : "Never";
  const next = next_run ? [moment(next_run), h("span.muted", {}, ` ${relative(next_run)}`)] : "–";
  const forget = actionButton({
    label: "Delete",
    style: "small",
    queue,
    path: "schedules/delete",
    body: { name },
    done: () => `Deleted the schedule “${printable(name)}”.`,
    question: {
      title: `Delete the schedule “${printable(name)}”?`,
      text: "The store forgets when it last ran. Its jobs stay, and it returns if a worker starts with it.",
      yes: "Delete the schedule",
    },
  });
  const cells = [
    printable(name),
    [printable(kind), " ", paused && pausedBadge()],
    [h("code", {}, expression), h("span.muted", {}, ` ${zone}`)],
    last,
    active ? next : badge({ tone: "warn", label: "No worker has it" }),
    !active && forget,
  ];
  return { key: name, cells };
}

/** @param {JobPlace} place */
function jobs(place) {
  const page = listing.value;
  const rows = page?.jobs.map((job) => jobRow(place.queue, job)) ?? [];
  const columns = ["Id", "Kind", "State", ">Attempts", ">Progress", "Due", "Last error"];
  const pages = [
    place.before && h("a", { key: "newest", href: jobsAddress({ ...place, before: null }) }, "← Newest"),
    page?.next && h("a", { key: "older", href: jobsAddress({ ...place, before: String(page.next) }) }, "Older →"),
  ].filter((link) => typeof link === "object" && link !== null);
  return card(
    "Jobs",
    h("span.muted", {}, "Newest first"),
    h("div.filters", {}, filters(place), h("div.buttons", {}, rows.length > 0 && bulkButtons(place))),
    feedProblem(listing),
    rows.length > 0 && h("div.listing", {}, table(columns, rows)),
    rows.length === 0 && !listing.failure && empty(page ? "No job matches." : "Loading…"),
    pages.length > 0 && h("nav.pages", { "aria-label": "Pages" }, pages),
  );
}

/** @param {JobPlace} place */
function filters(place) {
  /**
   * @param {"state" | "kind"} name
   * @param {string[]} known
   */
  const choice = (name, known) => {
    const value = place[name] ?? "";
    /** @param {{target: HTMLSelectElement}} event */
    const onchange = ({ target }) => location.assign(jobsAddress({ ...place, before: null, [name]: target.value }));
    const choices = [...new Set(["", ...known, value])];
    const options = choices.map((it) => h("option", { key: it, value: it }, printable(it) || `Any ${name}`));
    return h("select", { key: name, value, onchange, "aria-label": capital(name) }, options);
  };
  return [choice("state", STATES), choice("kind", totals.value?.kinds.map(({ kind }) => kind) ?? [])];
}

/**
 * Only finished jobs are changed in bulk here, so that one slip cannot lose work that is still to do.
 * @param {JobPlace} place
 */
function bulkButtons({ queue, state, kind }) {
  if (state !== "dead" && state !== "cancelled" && state !== "succeeded") return null;
  const matching = totals.value?.kinds.filter((counts) => !kind || counts.kind === kind);
  const total = matching?.reduce((sum, counts) => sum + counts[state], 0);
  const which = `every ${state} job of ${kind ? `kind “${printable(kind)}”` : "any kind"}`;
  const size = total === undefined ? "" : `The last count found ${count(total, "job")}. `;
  const common = { queue, body: { state, kind: kind || undefined } };
  const retry = actionButton({
    ...common,
    label: "Retry all",
    path: "retry",
    done: ({ done }) => `Retried ${count(done, "job")}.`,
    question: { title: `Retry ${which}?`, text: `${size}Each gets a fresh set of attempts, now.`, yes: "Retry them" },
  });
  const remove = actionButton({
    ...common,
    label: "Delete all",
    path: "delete",
    done: ({ done }) => `Deleted ${count(done, "job")}.`,
    question: { title: `Delete ${which}?`, text: `${size}This cannot be undone.`, yes: "Delete them" },
  });
  return state === "succeeded" ? [remove] : [retry, remove];
}

/**
 * @param {string} queue
 * @param {Job} job
 */
function jobRow(queue, job) {
  const id = String(job.id);
  const error = job.content?.errors.at(-1)?.message;
  const cells = [
    h("a.id", { href: jobsAddress({ queue, job: id }) }, id),
    printable(job.kind),
    stateBadge(job.state),
    attemptsOf(job),
    progressOf(job),
    moment(job.due),
    error && h("span.brief", {}, printable(error)),
  ];
  return { key: id, cells };
}
