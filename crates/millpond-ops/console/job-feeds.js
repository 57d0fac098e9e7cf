// What the jobs pages know of the queue and the job in the address.

/** @import {Job, JobPage, JobPlace, JobTotals} from "./types.js" */
import { Feed } from "./feed.js";

const PAGE_SIZE = 25;

export const totals = /** @type {Feed<JobTotals>} */ (new Feed());
export const listing = /** @type {Feed<JobPage>} */ (new Feed());
export const openJob = /** @type {Feed<Job>} */ (new Feed());

/** @param {string} queue */
export const queuePath = (queue) => `jobs/${encodeURIComponent(queue)}`;

/**
 * Fetches what that place shows from now on, and nothing else.
 * @param {JobPlace?} place
 */
export function followJobs(place) {
  totals.follow(place && !place.job ? queuePath(place.queue) : null);
  listing.follow(place && !place.job ? listPath(place) : null);
  openJob.follow(place?.job ? `${queuePath(place.queue)}/jobs/${encodeURIComponent(place.job)}` : null);
}

export const refreshJobs = () => Promise.all([totals.refresh(), listing.refresh(), openJob.refresh()]);

/** @param {JobPlace} place */
function listPath({ queue, state, kind, before }) {
  const query = new URLSearchParams({ limit: String(PAGE_SIZE) });
  for (const [name, value] of Object.entries({ state, kind, before })) {
    if (value) query.set(name, value);
  }
  return `${queuePath(queue)}/jobs?${query}`;
}
