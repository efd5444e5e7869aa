// Lays the first picture of a comparison on the second, aligned, to blink or to swipe between them.

import { button, clamp, element, percent } from "./dom.js";
import { between, cornersOf, ontoCorners } from "./homography.js";
import { imageOf, outlinesOf } from "./pictures.js";

/** A layer as large as the whole second picture, placed so that its shared part fills the frame. */
function sheet([left, top, right, bottom], ...children) {
  const [width, height] = [right - left, bottom - top];
  const style = { left: -left / width, top: -top / height, width: 1 / width, height: 1 / height };
  for (const name in style) style[name] = percent(style[name], 3);
  return element("div.sheet", { style }, ...children);
}

function blinking(frame) {
  frame.classList.toggle("running", !matchMedia("(prefers-reduced-motion: reduce)").matches);
  const flip = () => {
    frame.classList.remove("running");
    frame.classList.toggle("flipped");
  };
  frame.addEventListener("click", flip);
  return button("Switch by hand", flip, "", { "data-key": "switch" });
}

function swiping(frame) {
  const slider = element("input", { type: "range", value: 50, "aria-label": "Divide", "data-key": "divide" });
  const divide = () => frame.style.setProperty("--divide", `${slider.value}%`);
  const follow = ({ buttons, clientX }) => {
    if (!buttons) return;
    const { left, width } = frame.getBoundingClientRect();
    slider.value = 100 * clamp((clientX - left) / width, 0, 1);
    divide();
  };
  slider.addEventListener("input", divide);
  frame.addEventListener("pointerdown", follow);
  frame.addEventListener("pointermove", follow);
  return slider;
}

/** `mode` is "blink" or "swipe". It gives a `node`, and its `panes` to zoom. */
export function overlay(mode, [first, second], corners) {
  const shared = second.box || [0, 0, 1, 1];
  const [left, top, right, bottom] = shared;
  const warped = imageOf(first);
  const frame = element(
    `div.framed.overlay.${mode}`,
    { role: "img", "aria-label": `${first.role} and ${second.role.toLowerCase()}, aligned` },
    element("div.layer", {}, sheet(shared, imageOf(second)), element("span.tag", {}, second.role)),
    element("div.layer.first", {}, sheet(shared, warped), element("span.tag", {}, first.role)),
    sheet(shared, outlinesOf(second.differences)),
  );
  const { width, height } = second.record;
  frame.style.setProperty("--ratio", (width * (right - left)) / (height * (bottom - top)));
  new ResizeObserver(([{ contentRect }]) => {
    if (contentRect.width)
      warped.style.transform = ontoCorners(corners, contentRect.width, contentRect.height);
  }).observe(warped);
  const note =
    "Only a thumbnail and any fine print are stored, so a stored picture looks softer than its file.";
  const [stage, { into, outOf }] = [element("div.stage", {}, frame), between(cornersOf(shared))];
  const node = element(
    "div.stack.overlaid",
    {},
    stage,
    element("div.row", {}, element("p.hint", {}, note), mode === "blink" ? blinking(frame) : swiping(frame)),
  );
  return { node, panes: [{ stage, into: outOf, outOf: into }] };
}
