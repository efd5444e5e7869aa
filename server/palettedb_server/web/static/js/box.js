// Selects a part of the query picture, by pointer or by keyboard.
//
// A box that has not been searched for is a draft. While there is one, the hits are out of sight.

import { byId, clamp } from "./dom.js";
import { insetOf } from "./pictures.js";

const STEP = 0.025;
const LEAST_SIDE = 0.025;
const LEAST_PIXELS = 6; // anything smaller was a click
const GRIP_PIXELS = 16;
const HINTS = {
  none: "Drag a box on the picture to search for that part.",
  draft: "Drag it or a corner. Or arrows move it, and Shift + arrows resize it.",
  chosen: "Drag the box to move it, or a corner to resize it.",
};

const [canvas, outline] = [byId("canvas"), byId("box")];
const [startButton, searchButton, clearButton] = ["start", "search", "clear"].map((it) => byId(`box-${it}`));
let shown;
let isDraft;

const rounded = (box) => box?.map((edge) => Number(edge.toFixed(3)));

export const draftBox = () => (isDraft ? rounded(shown) : undefined);

export function showBox(box, asDraft = false) {
  [shown, isDraft] = [box, asDraft];
  outline.hidden = clearButton.hidden = !box;
  startButton.hidden = Boolean(box);
  searchButton.hidden = !isDraft;
  byId("search").classList.toggle("drafting", isDraft);
  if (box) outline.style.inset = insetOf(box);
  byId("box-hint").textContent = !box ? HINTS.none : isDraft ? HINTS.draft : HINTS.chosen;
}

function pointOf({ clientX, clientY }) {
  const { left, top, width, height } = canvas.getBoundingClientRect();
  return [clamp((clientX - left) / width, 0, 1), clamp((clientY - top) / height, 0, 1)];
}

function moved([left, top, right, bottom], [across, down]) {
  const [x, y] = [clamp(across, -left, 1 - right), clamp(down, -top, 1 - bottom)];
  return [left + x, top + y, right + x, bottom + y];
}

const resized = ([left, top, right, bottom], [across, down]) => [
  left,
  top,
  clamp(right + across, left + LEAST_SIDE, 1),
  clamp(bottom + down, top + LEAST_SIDE, 1),
];

const pixelsBetween = ([x, y], [toX, toY]) => [
  Math.abs(toX - x) * canvas.offsetWidth,
  Math.abs(toY - y) * canvas.offsetHeight,
];

const spanning =
  ([x, y]) =>
  ([toX, toY]) => [Math.min(x, toX), Math.min(y, toY), Math.max(x, toX), Math.max(y, toY)];

/** What a drag from `start` makes of each point that it reaches: the box resized, moved, or a new one. */
function dragFrom(start, box) {
  if (!box) return spanning(start);
  const [[x, y], [left, top, right, bottom]] = [start, box];
  const [nearX, farX] = x < (left + right) / 2 ? [left, right] : [right, left];
  const [nearY, farY] = y < (top + bottom) / 2 ? [top, bottom] : [bottom, top];
  const distanceTo = (point) => Math.hypot(...pixelsBetween(start, point));
  const middle = [(left + right) / 2, (top + bottom) / 2];
  if (distanceTo([nearX, nearY]) < Math.min(GRIP_PIXELS, distanceTo(middle))) return spanning([farX, farY]);
  const isInside = left <= x && x <= right && top <= y && y <= bottom;
  return isInside ? ([toX, toY]) => moved(box, [toX - x, toY - y]) : spanning(start);
}

/** `onChoice` gets [left, top, right, bottom] as fractions, or nothing for the whole picture. */
export function listenForBox(onChoice) {
  const choose = (box) => {
    showBox(box);
    onChoice(rounded(box));
  };
  const clear = () => {
    choose(undefined);
    startButton.focus();
  };
  let drag;

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || drag) return;
    drag = { start: pointOf(event), boxAt: dragFrom(pointOf(event), shown) };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!drag || !event.isPrimary) return;
    outline.hidden = false;
    outline.style.inset = insetOf(drag.boxAt(pointOf(event)));
  });
  canvas.addEventListener("pointerup", (event) => {
    if (!drag || !event.isPrimary) return;
    const box = drag.boxAt(pointOf(event));
    const hasMoved = Math.max(...pixelsBetween(drag.start, pointOf(event))) >= LEAST_PIXELS;
    if (hasMoved && Math.min(...pixelsBetween(box.slice(0, 2), box.slice(2))) >= LEAST_PIXELS) choose(box);
  });
  canvas.addEventListener("lostpointercapture", () => {
    drag = undefined;
    showBox(shown, isDraft);
  });

  startButton.addEventListener("click", () => {
    showBox([0.25, 0.25, 0.75, 0.75], true);
    outline.focus();
  });
  clearButton.addEventListener("click", clear);
  searchButton.addEventListener("click", () => {
    choose(shown);
    outline.focus({ preventScroll: true });
  });
  outline.addEventListener("keydown", (event) => {
    const steps = { ArrowLeft: [-STEP, 0], ArrowRight: [STEP, 0], ArrowUp: [0, -STEP], ArrowDown: [0, STEP] };
    if (event.key in steps && !event.altKey)
      showBox((event.shiftKey ? resized : moved)(shown, steps[event.key]), true);
    else if (event.key === "Enter") choose(shown);
    else if (event.key === "Escape") clear();
    else return;
    event.preventDefault();
  });
}
