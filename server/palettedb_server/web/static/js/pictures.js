// Pictures with an outlined part, and palettes.

import { element, percent } from "./dom.js";
import { loadThumbnail } from "./thumbnails.js";

const WHOLE_SHARE = 0.97;

export const areaOf = ([left, top, right, bottom]) => (right - left) * (bottom - top);

export const isPart = (box) => Boolean(box) && areaOf(box) < WHOLE_SHARE;

export const insetOf = ([left, top, right, bottom]) =>
  [top, 1 - right, 1 - bottom, left].map((fraction) => percent(fraction, 2)).join(" ");

/** A box or a point within a part of a picture, as one within the whole. */
export function within([left, top, right, bottom] = [0, 0, 1, 1], inner) {
  return inner.map((edge, at) => (at % 2 ? top + edge * (bottom - top) : left + edge * (right - left)));
}

/** Of an upload by its `src`, or of a stored picture by its `id`, perhaps `at` a time or on a page. */
export function imageOf({ id, src, at, finePrint }) {
  const image = element("img", { alt: "", draggable: "false" });
  if (src) image.src = src;
  else loadThumbnail(image, { id, at, fine_print: finePrint });
  return image;
}

export const outline = (box, kind = ".box") => element(`div${kind}`, { style: { inset: insetOf(box) } });

export const outlinesOf = (differences = []) => differences.map((box) => outline(box, ".difference"));

/** A picture in its own proportions, with a `box` around a part and its `differences` outlined. */
export function framed({ box, differences, ...picture }) {
  const image = imageOf(picture);
  const frame = element("div.framed", {}, image, box && outline(box), outlinesOf(differences));
  image.onload = () => frame.style.setProperty("--ratio", image.naturalWidth / image.naturalHeight);
  return frame;
}

export const idLine = (id) => element("p.clipped.id", { title: id }, element("bdi", { dir: "ltr" }, id));

/** Colours side by side by their shares. What they leave of the picture is hatched. */
export function bar(colors) {
  const rest = 1 - colors.reduce((sum, { share }) => sum + share, 0);
  const words = colors.map(({ color, share }) => `${color} ${percent(share)}`);
  return element(
    "div.bar",
    { role: "img", "aria-label": `Palette: ${words.join(", ") || "none"}` },
    colors.map(({ color, paint = color, share }, at) =>
      element("span", { title: words[at], style: { background: paint, flexGrow: 1000 * share } }),
    ),
    rest > 0.005 && element("span.rest", { style: { flexGrow: 1000 * rest } }),
  );
}

export function legend(colors) {
  const entry = ({ color, paint = color, share }) =>
    element(
      "li",
      {},
      element("i", { style: { background: paint } }),
      color,
      element("span.muted", {}, percent(share)),
    );
  return element("ul.legend", { "aria-hidden": "true" }, colors.map(entry));
}
