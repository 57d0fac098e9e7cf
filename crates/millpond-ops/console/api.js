// The admin API, and the token that opens it.

/** Services mounted under different prefixes of one origin have different tokens. */
const TOKEN = `millpond-token ${location.pathname}`;

/** An error from the API, or of kind `unreachable` if none came. */
export class Refusal extends Error {
  /**
   * @param {string} kind
   * @param {string} message
   */
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const forgetToken = () => sessionStorage.removeItem(TOKEN);

/** @param {string} token */
export const keepToken = (token) => sessionStorage.setItem(TOKEN, token.trim());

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
  if (token && /[^ -~]/.test(token)) {
    throw new Refusal("unauthorized", "a token is printable ASCII");
  }
  const headers = new Headers(token ? { Authorization: `Bearer ${token}` } : {});
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new Refusal("unreachable", "the service does not answer");
  });
  const body = await response.json().catch(() => null);
  if (response.ok && body !== null) return body;
  if (body?.error?.kind) throw new Refusal(body.error.kind, body.error.message);
  throw new Refusal("unreachable", `the answer (HTTP ${response.status}) is not the admin API's`);
}

/** @param {unknown} error */
export function asRefusal(error) {
  if (error instanceof Refusal) return error;
  throw error;
}
