// Selects a part of the query picture, by pointer or by keyboard.

import { byId, clamp } from "./dom.js";
import { insetOf } from "./pictures.js";

const STEP = 0.025;
const LEAST_SIDE = 0.04;
const HINTS = {
  none: "Drag a box on the picture to search for that part.",
  keys: "Arrows move it, Shift + arrows resize it, Enter searches.",
  chosen: "The hits are for the part in the box.",
};

const [canvas, outline] = [byId("canvas"), byId("box")];
const [startButton, clearButton] = [byId("box-start"), byId("box-clear")];
let chosen;
let shown;

function draw(box) {
  shown = box;
  outline.hidden = clearButton.hidden = !box;
  startButton.hidden = Boolean(box);
  if (box) outline.style.inset = insetOf(box);
  byId("box-hint").textContent = !box ? HINTS.none : outline.matches(":focus") ? HINTS.keys : HINTS.chosen;
}

export function showBox(box) {
  chosen = box;
  draw(box);
}

function pointOf({ clientX, clientY }) {
  const { left, top, width, height } = canvas.getBoundingClientRect();
  return [clamp((clientX - left) / width, 0, 1), clamp((clientY - top) / height, 0, 1)];
}

function nudged([left, top, right, bottom], [across, down], resizes) {
  if (resizes) {
    return [
      left,
      top,
      clamp(right + across, left + LEAST_SIDE, 1),
      clamp(bottom + down, top + LEAST_SIDE, 1),
    ];
  }
  const [x, y] = [clamp(across, -left, 1 - right), clamp(down, -top, 1 - bottom)];
  return [left + x, top + y, right + x, bottom + y];
}

/** `onChoice` gets [left, top, right, bottom] as fractions, or nothing for the whole picture. */
export function listenForBox(onChoice) {
  const choose = (box) => onChoice(box?.map((edge) => Number(edge.toFixed(3))));
  const clear = () => {
    draw(undefined);
    startButton.focus();
    choose(undefined);
  };
  let corner;

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    corner = pointOf(event);
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!corner) return;
    const [[x, y], [toX, toY]] = [corner, pointOf(event)];
    shown = [Math.min(x, toX), Math.min(y, toY), Math.max(x, toX), Math.max(y, toY)];
    outline.hidden = false;
    outline.style.inset = insetOf(shown);
  });
  canvas.addEventListener("pointerup", () => {
    if (corner && shown && shown[2] - shown[0] >= LEAST_SIDE && shown[3] - shown[1] >= LEAST_SIDE) {
      chosen = shown;
      choose(shown);
    }
  });
  canvas.addEventListener("lostpointercapture", () => {
    corner = undefined;
    draw(chosen);
  });

  startButton.addEventListener("click", () => {
    draw([0.25, 0.25, 0.75, 0.75]);
    outline.focus();
  });
  clearButton.addEventListener("click", clear);
  outline.addEventListener("focus", () => draw(shown));
  outline.addEventListener("keydown", (event) => {
    const steps = { ArrowLeft: [-STEP, 0], ArrowRight: [STEP, 0], ArrowUp: [0, -STEP], ArrowDown: [0, STEP] };
    if (event.key in steps && !event.altKey) draw(nudged(shown, steps[event.key], event.shiftKey));
    else if (event.key === "Enter") choose(shown);
    else if (event.key === "Escape") clear();
    else return;
    event.preventDefault();
  });
}
