// A grid of ids, of any length, that keeps only the rows near the screen in the document.

import { clamp } from "./dom.js";

const SPARE_ROWS = 2;

export class Grid {
  ids = [];
  active; // the id that Tab leads to
  #tiles = new Map();
  #inView; // the first id of the first whole row on the screen

  /** `tileOf(id)` makes a focusable tile. `onNear(edge)` is called while the "start" or the "end" is close. */
  constructor(node, tileOf, onNear) {
    Object.assign(this, { node, tileOf, onNear });
    addEventListener("scroll", () => this.draw(), { passive: true });
    addEventListener("resize", () => this.draw());
    addEventListener("keydown", (event) => this.#move(event));
  }

  /** `pitch` is the height of a row, and `above` is how much of the grid is past the top of the screen. */
  measure() {
    const style = getComputedStyle(this.node);
    const widths = style.gridTemplateColumns.split(" ");
    const pitch =
      parseFloat(widths[0]) + parseFloat(style.getPropertyValue("--caption")) + parseFloat(style.rowGap);
    return { columns: widths.length, pitch, above: -this.node.getBoundingClientRect().top };
  }

  /** The `id` that begins the top row on the screen, its `index`, and the `top` of that row. */
  spot() {
    const { columns, pitch, above } = this.measure();
    const row = clamp(Math.floor(above / pitch), 0, Math.ceil(this.ids.length / columns) - 1);
    return { id: this.ids[row * columns], index: row * columns, top: row * pitch - above };
  }

  /** Holds these ids, scrolled so that the row of the one at `index` is `top` pixels down the screen. */
  hold(ids, { index, top } = {}) {
    this.ids = ids;
    if (!ids.length) this.#keep([], 0, 0);
    if (!this.node.offsetWidth) return;
    if (index !== undefined && ids.length) {
      const { columns, pitch, above } = this.measure();
      const wanted = Math.floor(index / columns) * pitch - top;
      const scrolled = scrollY + wanted - above;
      this.#fill(wanted);
      scrollTo(0, scrolled);
    }
    this.draw();
  }

  draw() {
    if (!this.node.offsetWidth || !this.ids.length) return;
    const [rowsBefore, rowsAfter] = this.#fill(this.measure().above);
    if (rowsAfter < 2 * SPARE_ROWS) this.onNear("end");
    if (rowsBefore < 2 * SPARE_ROWS) this.onNear("start");
  }

  #fill(above) {
    const { columns, pitch } = this.measure();
    const rows = Math.ceil(this.ids.length / columns);
    const first = clamp(Math.floor(above / pitch) - SPARE_ROWS, 0, rows - 1);
    const end = clamp(Math.ceil((above + innerHeight) / pitch) + SPARE_ROWS, first + 1, rows);
    this.#keep(this.ids.slice(first * columns, end * columns), first * pitch, (rows - end) * pitch);
    this.#inView = this.ids[clamp(Math.ceil((above + this.#covered()) / pitch), first, end - 1) * columns];
    const tabStop = this.#tiles.has(this.active) ? this.active : this.#inView;
    for (const [id, tile] of this.#tiles) tile.tabIndex = id === tabStop ? 0 : -1;
    return [first, rows - end];
  }

  /** Tiles that stay are not moved, which would take the focus from them. */
  #keep(ids, spaceAbove, spaceBelow) {
    for (const [id, tile] of this.#tiles) {
      if (!ids.includes(id)) {
        tile.remove();
        this.#tiles.delete(id);
      }
    }
    for (let at = ids.length - 1; at >= 0; at--) {
      if (this.#tiles.has(ids[at])) continue;
      const tile = this.tileOf(ids[at]);
      tile.addEventListener("focus", () => (this.active = ids[at]));
      this.#tiles.set(ids[at], this.node.insertBefore(tile, this.#tiles.get(ids[at + 1]) ?? null));
    }
    this.node.style.paddingBlock = `${spaceAbove}px ${spaceBelow}px`;
  }

  focus(id) {
    this.#tiles.get(id)?.focus({ preventScroll: true });
    this.#tiles.get(id)?.scrollIntoView({ block: "nearest" });
    this.draw();
  }

  /** The height of what stays at the top of the screen. */
  #covered() {
    return parseFloat(getComputedStyle(this.node).scrollMarginTop);
  }

  /** Wherever the focus is, since a tile takes it along when it scrolls away. */
  #move(event) {
    if (!this.node.offsetWidth || !this.ids.length || event.target.closest?.("input, select, dialog")) return;
    const { columns } = this.measure();
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    const { top, bottom } = event.target.getBoundingClientRect();
    const isOnTile = event.target.parentNode === this.node && bottom > this.#covered() && top < innerHeight;
    this.draw();
    this.focus(isOnTile ? this.ids[this.ids.indexOf(this.active) + step] : this.#inView);
  }
}
