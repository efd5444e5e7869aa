// Builds elements. Strings only ever become text nodes or attribute values.

export const byId = (id) => document.getElementById(id);

/** `element("a.button", {href, onclick}, ...children)`. Children that are false or missing are left out. */
export function element(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (key === "style") Object.assign(node.style, value);
    else node.setAttribute(key, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const button = (label, onclick, kind = "", attributes = {}) =>
  element(`button${kind}`, { type: "button", onclick, ...attributes }, label);

/** An element's `data-key` or id names it across redraws and reloads. */
export const keyOf = (node) => node.dataset.key ?? node.id;

export function byKey(key, within) {
  const quoted = `"${CSS.escape(key)}"`;
  return within.querySelector(`[data-key=${quoted}], [id=${quoted}]`);
}

/** Replaces the children. If the focus was among them, it goes to the one with the same key, or to `node`. */
export function redraw(node, ...children) {
  const focused = node.contains(document.activeElement) && document.activeElement;
  node.replaceChildren(...children.filter(Boolean));
  if (focused) (byKey(keyOf(focused), node) ?? node).focus({ preventScroll: true });
}

export const whole = (number) => number.toLocaleString("en");

export const counted = (number, one, many = `${one}s`) => `${whole(number)} ${number === 1 ? one : many}`;

export function bytes(count) {
  const power = clamp(Math.floor(Math.log10(count) / 3), 0, 3);
  return `${Number((count / 1000 ** power).toPrecision(3))} ${["bytes", "kB", "MB", "GB"][power]}`;
}

export const percent = (fraction, digits = 0) => `${(100 * fraction).toFixed(digits)}%`;

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
