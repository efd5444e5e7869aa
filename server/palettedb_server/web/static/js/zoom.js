// Enlarges the pictures of a comparison together, and keeps one spot in the middle of each.

import { button, clamp, element } from "./dom.js";

const MOST = 16;
const MOST_FOR_A_DIFFERENCE = 4; // more would show less of what is around it, and no more detail
const CLICK_PIXELS = 4;

const middleOf = ([left, top, right, bottom]) => [(left + right) / 2, (top + bottom) / 2];

export class Zoom {
  #times = 1;
  #spot = [0.5, 0.5]; // in fractions of the second picture
  #panes = [];
  #difference = -1;
  #less = button("−", () => this.by(1 / 2), "", { "aria-label": "Zoom out", "data-key": "less" });
  #more = button("+", () => this.by(2), "", { "aria-label": "Zoom in", "data-key": "more" });

  /** `differences` are boxes on the second picture. */
  controls(differences = []) {
    const label = differences.length > 1 ? "Next difference" : "Show the difference";
    const next = () => {
      const box = differences[++this.#difference % differences.length];
      const side = Math.max(box[2] - box[0], box[3] - box[1]);
      this.#look(clamp(0.5 / side, 1, MOST_FOR_A_DIFFERENCE), middleOf(box));
    };
    const toDifference = differences.length > 0 && button(label, next, "", { "data-key": "difference" });
    return element("div.row.zoom", {}, toDifference, this.#less, this.#more);
  }

  /** A pane has a `stage` that scrolls, and maps a spot `into` its own fractions and `outOf` them. */
  hold(panes) {
    this.#panes = panes;
    for (const pane of panes) {
      new ResizeObserver(() => this.#place(pane)).observe(pane.stage.firstChild);
      pane.stage.addEventListener("scroll", () => this.#follow(pane));
      if (pane.isDragged) this.#listen(pane);
    }
    this.#look(this.#times, this.#spot);
  }

  by(factor) {
    this.#look(clamp(this.#times * factor, 1, MOST), this.#spot);
  }

  #look(times, spot) {
    [this.#times, this.#spot] = [times, spot];
    [this.#less.ariaDisabled, this.#more.ariaDisabled] = [times === 1, times === MOST];
    for (const pane of this.#panes) {
      pane.stage.style.setProperty("--zoom", times);
      pane.stage.classList.toggle("zoomed", times > 1);
      pane.stage.tabIndex = times > 1 ? 0 : -1;
      this.#place(pane);
    }
  }

  #place(pane) {
    const [{ stage }, [x, y]] = [pane, pane.into(this.#spot)];
    const { offsetWidth, offsetHeight } = stage.firstChild;
    stage.scrollTo(x * offsetWidth - stage.clientWidth / 2, y * offsetHeight - stage.clientHeight / 2);
    pane.placed = `${stage.scrollLeft} ${stage.scrollTop}`;
  }

  #spotAt({ stage, outOf }, x, y) {
    const { left, top, width, height } = stage.firstChild.getBoundingClientRect();
    return outOf([(x - left) / width, (y - top) / height]);
  }

  /** The others follow a pane that the user has scrolled, and not one that was just placed. */
  #follow(pane) {
    if (pane.placed === `${pane.stage.scrollLeft} ${pane.stage.scrollTop}`) return;
    const { left, top, right, bottom } = pane.stage.getBoundingClientRect();
    this.#spot = this.#spotAt(pane, ...middleOf([left, top, right, bottom]));
    pane.placed = undefined;
    for (const other of this.#panes) if (other !== pane) this.#place(other);
  }

  /** A finger scrolls by itself. */
  #listen(pane) {
    let travelled = 0;
    pane.stage.addEventListener("pointerdown", () => (travelled = 0));
    pane.stage.addEventListener("pointermove", ({ buttons, pointerType, movementX, movementY }) => {
      if (!buttons || pointerType !== "mouse") return;
      travelled += Math.hypot(movementX, movementY);
      pane.stage.scrollBy(-movementX, -movementY);
    });
    pane.stage.addEventListener("click", ({ clientX, clientY }) => {
      if (travelled > CLICK_PIXELS) return;
      this.#look(
        this.#times < MOST ? Math.min(2 * this.#times, MOST) : 1,
        this.#spotAt(pane, clientX, clientY),
      );
    });
  }
}
