// Views describe the page with `h`, and `patch` changes only what differs. Nodes outlive a refresh,
// so focus, hover and typing do too. Strings only ever become text nodes or attribute values.

/**
 * @typedef {string | number | boolean | null | undefined | ((event: any) => unknown)} Prop
 * @typedef {{tag: string, props: Record<string, Prop>, children: (View | string)[]}} View
 * @typedef {View | string | false | null | undefined} Child
 */

const SVG = "http://www.w3.org/2000/svg";
/** What stops updating while text in it is selected, so that the text can be copied. So does `data-held`. */
const HELD = new Set(["p", "pre", "ul", "dl", "table", "h1", "h2", "h3", "figcaption"]);

/** @type {WeakMap<Node, View>} */
const shown = new WeakMap();
/** A new element with `autofocus`, until it has been given the focus. */
let wantsFocus = /** @type {HTMLElement?} */ (null);

/**
 * @param {string} selector A tag and its classes, as in `p.note`.
 * @param {Record<string, Prop>} props Attributes, `on…` listeners, and a `key` among siblings.
 * @param {(Child | Child[])[]} children
 * @returns {View}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, props.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: names || null }, children: present(children.flat()) };
}

/** @param {Child[]} children */
function present(children) {
  return /** @type {(View | string)[]} */ (children.filter(Boolean));
}

/**
 * Brings the page up to date. If that removes what had the focus, the focus stays close by.
 * @param {Element} root
 * @param {Child[]} children
 */
export function draw(root, children) {
  const focused = document.activeElement;
  const around = [];
  for (let node = focused?.parentElement; node; node = node.parentElement) around.push(node);
  patch(root, children);
  if (document.activeElement !== document.body) return;
  // A browser heeds `autofocus` only while the page loads.
  const wanted = wantsFocus;
  wantsFocus = null;
  if (wanted?.isConnected) wanted.focus();
  else if (focused && !focused.isConnected) {
    const region = around.find((node) => node.isConnected && node.matches("section, article, dialog[open]"));
    if (!region) return focusHeading();
    region.tabIndex = -1;
    region.focus({ preventScroll: true });
  }
}

export const focusHeading = () => document.querySelector("h1")?.focus({ preventScroll: true });

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
function patch(parent, children) {
  const spare = new Set(parent.childNodes);
  const pairs = present(children).map((view) => {
    const node = [...spare].find((old) => fits(old, view)) ?? create(parent, view);
    spare.delete(node);
    return { node, view };
  });
  for (const node of spare) node.remove();
  pairs.forEach(({ node, view }, index) => {
    place(parent, node, index);
    if (typeof view !== "string") update(/** @type {Element} */ (node), view);
    else if (node.textContent !== view) node.textContent = view;
  });
}

/**
 * @param {Node} node
 * @param {View | string} view
 */
function fits(node, view) {
  if (typeof view === "string") return node instanceof Text;
  const old = shown.get(node);
  /** @param {View} of */
  const identity = (of) => of.props.key ?? of.props.class;
  return old?.tag === view.tag && identity(old) === identity(view);
}

/**
 * @param {Element} parent
 * @param {View | string} view
 * @returns {ChildNode}
 */
function create(parent, view) {
  if (typeof view === "string") return new Text();
  const drawn = view.tag === "svg" || parent.namespaceURI === SVG;
  return drawn ? document.createElementNS(SVG, view.tag) : document.createElement(view.tag);
}

/**
 * @param {Element} parent
 * @param {ChildNode} node
 * @param {number} index
 */
function place(parent, node, index) {
  if (parent.childNodes[index] === node) return;
  // A node that moves loses focus and selection, so its siblings move around it.
  if (node.contains(document.activeElement) || (node.isConnected && isSelected(node))) {
    while (parent.childNodes[index] !== node) parent.append(parent.childNodes[index]);
  } else {
    parent.insertBefore(node, parent.childNodes[index] ?? null);
  }
}

/** @param {Node} node */
export function isSelected(node) {
  const selection = getSelection();
  return !!selection && !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(node);
}

/**
 * @param {Element} element
 * @param {View} view
 */
function update(element, view) {
  const old = shown.get(element);
  if (old && (HELD.has(view.tag) || view.props["data-held"]) && isSelected(element)) return;
  if (!old && view.props.autofocus) wantsFocus = /** @type {HTMLElement} */ (element);
  shown.set(element, view);
  patch(element, view.children);
  for (const name of Object.keys({ ...old?.props, ...view.props })) {
    const value = view.props[name];
    if (name === "key" || value === old?.props[name]) continue;
    if (name.startsWith("on") || name === "value" || name === "checked") {
      if (Reflect.get(element, name) !== value) Reflect.set(element, name, value ?? null);
    } else if (value === false || value === null || value === undefined) {
      element.removeAttribute(name);
    } else {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
}
