// Pictures with an outlined part, palettes, and lists of facts.

import { thumbnailOf } from "./api.js";
import { element, percent } from "./dom.js";

const WHOLE_SHARE = 0.97;

export const areaOf = ([left, top, right, bottom]) => (right - left) * (bottom - top);

export const isPart = (box) => Boolean(box) && areaOf(box) < WHOLE_SHARE;

export const insetOf = ([left, top, right, bottom]) =>
  [top, 1 - right, 1 - bottom, left].map((fraction) => percent(fraction, 2)).join(" ");

/** Gives `target` the proportions of the image that has just loaded. */
export function takeRatio(target, image) {
  target.style.setProperty("--ratio", image.naturalWidth / image.naturalHeight);
}

export function framed(src, box) {
  const onload = ({ target }) => takeRatio(target.parentNode, target);
  return element(
    "div.framed",
    {},
    element("img", { loading: "lazy", src, alt: "", draggable: "false", onload }),
    box && element("div.box", { style: { inset: insetOf(box) } }),
  );
}

export const thumbnail = (id, box) => framed(thumbnailOf(id), box);

export const idLine = (id) => element("p.clipped.id", { title: id }, element("bdi", { dir: "ltr" }, id));

/** Colours side by side by their shares. What they leave of the picture is hatched. */
export function bar(colors) {
  const rest = 1 - colors.reduce((sum, { share }) => sum + share, 0);
  const words = colors.map(({ color, share }) => `${color} ${percent(share)}`);
  return element(
    "div.bar",
    { role: "img", "aria-label": `Palette: ${words.join(", ") || "none"}` },
    colors.map(({ color, share }, at) =>
      element("span", { title: words[at], style: { background: color, flexGrow: 1000 * share } }),
    ),
    rest > 0.005 && element("span.rest", { style: { flexGrow: 1000 * rest } }),
  );
}

export function legend(colors) {
  const entry = ({ color, share }) =>
    element(
      "li",
      {},
      element("i", { style: { background: color } }),
      color,
      element("span.muted", {}, percent(share)),
    );
  return element("ul.legend", { "aria-hidden": "true" }, colors.map(entry));
}

/** Metadata as pairs of a field and its value in words. */
export const spelled = (metadata) =>
  Object.entries(metadata).map(([field, value]) => [field, [value].flat().join(", ")]);

export function facts({ width, height, metadata }) {
  const pairs = [["Size", `${width} × ${height}`], ...spelled(metadata)];
  return element(
    "dl.facts",
    {},
    pairs.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]),
  );
}
