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

export const button = (label, onclick, kind = "") =>
  element(`button${kind}`, { type: "button", onclick }, label);

export const whole = (number) => number.toLocaleString("en");

export const counted = (number, one, many = `${one}s`) => `${whole(number)} ${number === 1 ? one : many}`;

export const percent = (fraction, digits = 0) => `${(100 * fraction).toFixed(digits)}%`;

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
