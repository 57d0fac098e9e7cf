// The admin API, and the token that opens it.

/** Services mounted under different prefixes of one origin have different tokens. */
const TOKEN = `millpond-token ${location.pathname}`;
/** The server reads no more headers than this, and hangs up on a request that has far more. */
const TOO_LONG = 32 * 1024;

/** An error from the API, or of kind `unreachable` if none came. */
export class Refusal extends Error {
  /**
   * @param {string} kind
   * @param {string} message
   * @param {Record<string, string>} [fields] What is wrong with each key or field of the request.
   */
  constructor(kind, message, fields = {}) {
    super(message);
    this.kind = kind;
    this.fields = fields;
  }
}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const forgetToken = () => sessionStorage.removeItem(TOKEN);

/** @param {string} token */
export const keepToken = (token) => sessionStorage.setItem(TOKEN, token.trim().slice(0, TOO_LONG));

/**
 * @param {string} name
 * @param {string} rest
 */
export const poolPath = (name, rest) => `pools/${encodeURIComponent(name)}/${rest}`;

/**
 * @param {string} path
 * @param {number} [timeoutMs]
 */
export const get = (path, timeoutMs = 8_000) => request(path, { signal: AbortSignal.timeout(timeoutMs) });

/**
 * @param {string} path
 * @param {object} body
 */
export function post(path, body) {
  // Longer than the server lets a change block, so that its own answer comes first.
  const signal = AbortSignal.timeout(30_000);
  return request(path, { method: "POST", body: JSON.stringify(body), signal });
}

/**
 * @param {string} path
 * @param {RequestInit} options
 * @returns {Promise<any>}
 */
async function request(path, options) {
  const token = sessionStorage.getItem(TOKEN);
  if (token && (/[^ -~]/.test(token) || token.length >= TOO_LONG)) {
    throw new Refusal("unauthorized", "a token is printable ASCII, and fits in a header");
  }
  const headers = new Headers(token ? { Authorization: `Bearer ${token}` } : {});
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new Refusal("unreachable", "the service does not answer");
  });
  const body = await response.json().catch(() => null);
  if (response.ok && body !== null) return body;
  if (body?.error?.kind) throw new Refusal(body.error.kind, body.error.message, body.error.fields);
  if (token && response.status === 431) throw new Refusal("unauthorized", "the token is too long");
  throw new Refusal("unreachable", `the answer (HTTP ${response.status}) is not the admin API's`);
}

/** @param {unknown} error */
export function asRefusal(error) {
  if (error instanceof Refusal) return error;
  throw error;
}
