// A grid of any length that keeps only the rows near the screen in the document.

import { clamp } from "./dom.js";

const SPARE_ROWS = 2;

export class Grid {
  #items = [];
  #tiles = new Map();
  #columns = 1;
  #active = 0;

  /** `tileOf(item)` makes a focusable tile; `onNearEnd` is called while the last rows are close. */
  constructor(node, tileOf, onNearEnd) {
    Object.assign(this, { node, tileOf, onNearEnd });
    addEventListener("scroll", () => this.draw(), { passive: true });
    addEventListener("resize", () => this.draw());
    node.addEventListener("keydown", (event) => this.#move(event));
  }

  get last() {
    return this.#items.at(-1);
  }

  clear() {
    [this.#items, this.#active] = [[], 0];
    this.#tiles.clear();
    this.node.replaceChildren();
    this.node.style.paddingBlock = "";
  }

  add(items) {
    this.#items.push(...items);
    this.draw();
  }

  draw() {
    if (!this.node.offsetWidth || !this.#items.length) return;
    const style = getComputedStyle(this.node);
    const widths = style.gridTemplateColumns.split(" ");
    const columns = (this.#columns = widths.length);
    const pitch =
      parseFloat(widths[0]) + parseFloat(style.getPropertyValue("--caption")) + parseFloat(style.rowGap);
    const rows = Math.ceil(this.#items.length / columns);
    const above = -this.node.getBoundingClientRect().top;
    const first = clamp(Math.floor(above / pitch) - SPARE_ROWS, 0, rows - 1);
    const end = clamp(Math.ceil((above + innerHeight) / pitch) + SPARE_ROWS, first + 1, rows);
    this.#keep(first * columns, Math.min(end * columns, this.#items.length));
    this.node.style.paddingBlock = `${first * pitch}px ${(rows - end) * pitch}px`;
    if (rows - end < 2 * SPARE_ROWS) this.onNearEnd();
  }

  /** Tiles that stay are not moved, which would take the focus from them. */
  #keep(start, end) {
    for (const [at, tile] of this.#tiles) {
      if (at < start || at >= end) {
        tile.remove();
        this.#tiles.delete(at);
      }
    }
    const tabStop = clamp(this.#active, start, end - 1);
    for (let at = end - 1; at >= start; at--) {
      if (!this.#tiles.has(at)) {
        const tile = this.tileOf(this.#items[at]);
        tile.addEventListener("focus", () => (this.#active = at));
        this.#tiles.set(at, this.node.insertBefore(tile, this.#tiles.get(at + 1) ?? null));
      }
      this.#tiles.get(at).tabIndex = at === tabStop ? 0 : -1;
    }
  }

  #move(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -this.#columns, ArrowDown: this.#columns }[
      event.key
    ];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    const tile = this.#tiles.get(this.#active + step);
    tile?.focus({ preventScroll: true });
    tile?.scrollIntoView({ block: "nearest" });
    this.draw();
  }
}
