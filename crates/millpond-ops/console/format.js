// Figures as people read them. A missing one is a dash.

/** @typedef {number | null | undefined} Figure */

const NONE = "–";
const SMALL = new Intl.NumberFormat("en", { maximumFractionDigits: 2, maximumSignificantDigits: 2 });
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const LARGE = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {Figure} n */
export function number(n) {
  if (typeof n !== "number") return NONE;
  if (n < 0.005 && n > 0) return "<0.01";
  return (n < 10 ? SMALL : n < 10_000 ? WHOLE : LARGE).format(n);
}

/**
 * A whole number with all its digits.
 * @param {number} n
 */
export const exact = (n) => WHOLE.format(n);

/**
 * @param {number} n
 * @param {string} noun
 */
export const count = (n, noun) => `${exact(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {Figure} n */
export const rate = (n) => (typeof n === "number" ? `${number(n)}/s` : NONE);

/** @param {Figure} seconds */
export function duration(seconds) {
  if (typeof seconds !== "number") return NONE;
  if (seconds === 0) return "0";
  if (seconds < 0.001) return `${number(seconds * 1e6)} µs`;
  if (seconds < 1) return `${number(seconds * 1e3)} ms`;
  if (seconds < 120) return `${number(seconds)} s`;
  return seconds < 7200 ? `${number(seconds / 60)} min` : `${number(seconds / 3600)} h`;
}

/** @param {Figure} n */
export const bytes = (n) => (typeof n === "number" ? `${number(n / 2 ** 20)} MiB` : NONE);

/** Each unit of a rate, with its seconds and the fractions of a permit that it may show. */
const PERIODS = /** @type {const} */ ([
  ["s", 1, 100],
  ["min", 60, 1],
  ["h", 3600, 1],
  ["day", 86_400, 1],
]);
const SIZES = /** @type {const} */ ([
  ["GiB", 2 ** 30],
  ["GB", 1e9],
  ["MiB", 2 ** 20],
  ["MB", 1e6],
  ["KiB", 2 ** 10],
]);

/**
 * A setting's value as people write it, such as `100/min` or `64MiB`. The service reads it back exactly.
 * @param {string} key
 * @param {string | number | boolean} value
 */
export function setting(key, value) {
  // A fleet gives rates as text, by the second.
  const n = Number(String(value).replace(/\/s$/, ""));
  if (key === "rate" && Number.isFinite(n)) {
    for (const [unit, seconds, fractions] of PERIODS) {
      const amount = Math.round(n * seconds * fractions) / fractions;
      if (amount / seconds === n) return `${amount}/${unit}`;
    }
    return `${n}/s`;
  }
  const unit = key === "queue_bytes" && n > 0 && SIZES.find(([, size]) => n % size === 0);
  return unit ? `${n / unit[1]}${unit[0]}` : String(value);
}

const CLOCK = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });

/** @param {string | number} time */
export const clock = (time) => CLOCK.format(new Date(time));

/**
 * The local time, with the day unless that is today.
 * @param {string | number} time
 */
export function moment(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return today ? clock(time) : `${DAY.format(date)}, ${clock(time)}`;
}

/**
 * As in `in 5 min` or `3 days ago`, by the browser's clock.
 * @param {string} time
 */
export function relative(time) {
  const ahead = (Date.parse(time) - Date.now()) / 1000;
  const seconds = Math.max(Math.round(Math.abs(ahead)), 1);
  const length = seconds < 2 * 86_400 ? duration(seconds) : count(Math.round(seconds / 86_400), "day");
  return ahead > 0 ? `in ${length}` : `${length} ago`;
}

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} name A name from the API, such as `queue_high`. */
export const words = (name) => capital(name.replaceAll(/[-_]/g, " "));
