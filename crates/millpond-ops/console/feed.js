// Keeps one answer of the API fresh, apart from the main loop, so that a slow database delays nothing else.

import { asRefusal, get } from "./api.js";
import { show } from "./store.js";

const LEAST_REST_MS = 1000;
const MOST_REST_MS = 30_000;
/** It rests this many times as long as the request took, so that an open page spares a slow database. */
const REST_FACTOR = 9;
/** Longer than the server waits for a store, so that its own answer comes first. */
const TIMEOUT_MS = 30_000;

/** @template T */
export class Feed {
  /** The last answer. It stays when a later request fails, unless the thing is gone. */
  value = /** @type {T?} */ (null);
  /** Why the last request failed. */
  failure = /** @type {import("./api.js").Refusal?} */ (null);
  #path = /** @type {string?} */ (null);
  #timer = 0;
  #latest = 0;
  #leastRestMs;

  /** @param {number} [leastRestMs] The shortest pause between two requests. */
  constructor(leastRestMs = LEAST_REST_MS) {
    this.#leastRestMs = leastRestMs;
  }

  /**
   * Follows another path, or none. It does nothing if that is the path already.
   * @param {string?} path
   */
  follow(path) {
    if (path === this.#path) return;
    this.#path = path;
    this.value = null;
    this.failure = null;
    this.refresh();
  }

  /** Fetches the path, now and then at intervals. The newest call wins. */
  async refresh() {
    clearTimeout(this.#timer);
    const turn = ++this.#latest;
    if (this.#path === null) return;
    const start = performance.now();
    if (!document.hidden) {
      const news = await get(this.#path, TIMEOUT_MS).then(
        (value) => ({ value, failure: null }),
        (error) => {
          const failure = asRefusal(error);
          return { value: failure.kind === "not-found" ? null : this.value, failure };
        },
      );
      if (turn !== this.#latest) return;
      this.value = news.value;
      this.failure = news.failure;
    }
    const rest = Math.min(Math.max((performance.now() - start) * REST_FACTOR, this.#leastRestMs), MOST_REST_MS);
    this.#timer = setTimeout(() => this.refresh(), rest);
    // A hidden tab has no news, and `follow` is called while the page is being drawn.
    if (!document.hidden) show();
  }
}
