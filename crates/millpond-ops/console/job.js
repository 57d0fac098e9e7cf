// One durable job: where it stands, what it holds, and why it failed.

/** @import {Job, JobContent, JobQueue} from "./types.js" */
import { h } from "./dom.js";
import { moment, relative } from "./format.js";
import { actionButton } from "./job-actions.js";
import { openJob } from "./job-feeds.js";
import { attemptsOf, feedProblem, pausedBadge, printable, progressOf, stateBadge } from "./job-parts.js";
import { card, empty, fact, jobsAddress } from "./parts.js";

const WITHHELD =
  "The payload, result and errors may be private, so they need the admin token, and this service has none. " +
  "The command “millpond jobs show” reads them from the store.";
const SUSPECT = "This job may be crashing its process, so it backs off and runs with no other job beside it.";

/**
 * @param {JobQueue} queue
 * @param {string} id
 */
export function jobPage(queue, id) {
  const job = openJob.value;
  return h(
    "main",
    { key: "job" },
    h(
      "header.title",
      {},
      h("h1", { tabindex: -1 }, `Job ${id}`),
      job && [stateBadge(job.state), h("div.buttons", {}, buttons(queue.name, job))],
    ),
    feedProblem(openJob),
    !job && !openJob.failure && empty("Loading…"),
    job?.suspect && h("p.banner.warn", { key: "suspect" }, SUSPECT),
    job &&
      h("div.pair", {}, details(queue, job), job.content ? texts(job.content) : card("Payload", null, empty(WITHHELD))),
    job?.content && errors(job.content),
  );
}

/**
 * What the job's state allows.
 * @param {string} queue
 * @param {Job} job
 */
function buttons(queue, { id, kind, state }) {
  /**
   * @param {string} verb
   * @param {string} done
   */
  const route = (verb, done) => ({ queue, path: `jobs/${id}/${verb}`, done: () => done });
  const cancelling =
    state === "running"
      ? "Its handler is told to stop, and what it returns is not recorded. It can be retried until it is pruned."
      : "It will not run. It can be retried until it is pruned.";
  return [
    (state === "dead" || state === "cancelled") &&
      actionButton({ ...route("retry", `Job ${id} has a fresh set of attempts.`), label: "Retry", style: "primary" }),
    state === "scheduled" && actionButton({ ...route("run", `Job ${id} is due now.`), label: "Run now" }),
    ["scheduled", "waiting", "running"].includes(state) &&
      actionButton({
        ...route("cancel", `Cancelled job ${id}.`),
        label: "Cancel",
        question: { title: `Cancel job ${id}?`, text: cancelling, yes: "Cancel the job" },
      }),
    state !== "running" &&
      actionButton({
        ...route("delete", `Deleted job ${id}.`),
        label: "Delete",
        next: jobsAddress({ queue, kind, state }),
        question: {
          title: `Delete job ${id}?`,
          text: "Its payload, result and errors go with it. This cannot be undone.",
          yes: "Delete the job",
        },
      }),
  ];
}

/** @param {string} time */
const when = (time) =>
  h("time", { datetime: time, title: time }, moment(time), h("span.muted", {}, ` ${relative(time)}`));

/**
 * @param {JobQueue} queue
 * @param {Job} job
 */
function details({ name: queue, paused_kinds }, job) {
  const { kind, progress, content } = job;
  const bar = progress && h("progress", { max: progress.total, value: progress.done, "aria-label": "Progress" });
  return card(
    "Details",
    null,
    h(
      "dl.facts",
      {},
      fact("Queue", h("a", { href: jobsAddress({ queue }) }, queue)),
      fact(
        "Kind",
        h("a", { href: jobsAddress({ queue, kind }) }, printable(kind)),
        " ",
        paused_kinds.includes(kind) && pausedBadge(),
      ),
      fact("Attempts", attemptsOf(job)),
      progress && fact("Progress", h("span.tags", {}, bar, progressOf(job))),
      fact("Priority", String(job.priority)),
      fact("Created", when(job.created)),
      job.slot && fact("Scheduled for", when(job.slot)),
      fact("Due", when(job.due)),
      job.finished && fact("Finished", when(job.finished)),
      content?.unique_key && fact("Unique key", h("code", {}, printable(content.unique_key))),
      content?.trace && fact("Trace", h("code", {}, printable(content.trace))),
    ),
  );
}

/**
 * The JSON is shown as it is stored. Parsing it would round large numbers, and it may not parse.
 * @param {JobContent} content
 */
function texts({ payload, result }) {
  /**
   * @param {string} title
   * @param {string?} text
   */
  const block = (title, text) => text !== null && card(title, null, h("pre.stored", { tabindex: 0 }, printable(text)));
  return h("div.stack", {}, block("Payload", payload), block("Result", result));
}

/** @param {JobContent} content */
function errors({ errors }) {
  const items = [...errors]
    .reverse()
    .map(({ attempt, time, message }) =>
      h(
        "li",
        { key: `${attempt} ${time}` },
        h("div", {}, h("b", {}, `Attempt ${attempt}`), when(time)),
        h("pre", {}, printable(message)),
      ),
    );
  const aside = items.length > 1 && h("span.muted", {}, "Newest first");
  return card("Errors", aside, items.length > 0 ? h("ul.rows", {}, items) : empty("None."));
}
