// The fields in the address's fragment, as in `#pool=orders&range=15m`.

const pairs = () => location.hash.slice(1).split("&").filter(Boolean);

/**
 * `URLSearchParams` alone would turn a token's `+` into a space.
 * @param {string} name
 */
export function field(name) {
  const pair = pairs().find((part) => part.startsWith(`${name}=`));
  return pair ? new URLSearchParams(pair.replaceAll("+", "%2B")).get(name) : null;
}

/**
 * Sets or removes a field, with no new entry in the browser's history.
 * @param {string} name
 * @param {string?} value
 */
export function setField(name, value) {
  const others = pairs().filter((part) => !part.startsWith(`${name}=`));
  const address = new URL(location.href);
  address.hash = (value === null ? others : [...others, `${name}=${encodeURIComponent(value)}`]).join("&");
  history.replaceState(null, "", address);
}
