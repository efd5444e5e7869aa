// A list of hits, with its waiting, empty and failed states.

import { get, status, superseding } from "./api.js";
import { openDetail } from "./detail.js";
import { button, element } from "./dom.js";
import { explain } from "./explain.js";
import { noneMatch, where } from "./filters.js";
import { idLine, isPart, spelled, thumbnail } from "./pictures.js";
import { linkTo } from "./route.js";
import { emptyCollection, failed, waiting } from "./states.js";

const FIRST_HITS = 40;
const PATIENCE_MS = 700; // until then the last hits stay, so that a quick search does not flicker

/** A thumbnail that searches from its picture, above a line with a Details button. */
export function card({ id, box, badge, lead, note, open }) {
  return element(
    "li.card",
    {},
    element(
      "a.stage",
      {
        href: linkTo("search", { like: id }),
        title: "Search from this picture",
        "aria-label": `Search from ${id}`,
      },
      thumbnail(id, box),
      badge && element("span.badge", {}, badge),
    ),
    element(
      "div.row",
      {},
      lead,
      element("button", { "aria-label": `Details of ${id}`, onclick: open }, "Details"),
    ),
    idLine(id),
    note && element("p.clipped.muted", { title: note }, note),
  );
}

export class Results {
  #nextSignal = superseding();

  constructor(node, summary) {
    Object.assign(this, { node, summary });
  }

  /** Stops the search under way and shows `content` instead. */
  reset(...content) {
    this.#nextSignal();
    this.#settle("", content);
  }

  /**
   * `search.ask(k, signal)` gives an answer with `hits`, `seconds` and the `query` to set beside each hit.
   * `search.summarise(hits)` words them, and `search.nothing()` is the state for none.
   */
  async run(search, k = FIRST_HITS, alreadyShown = 0) {
    const signal = this.#nextSignal();
    const showWaiting = () => signal.aborted || this.#settle("", [waiting("Searching")], true);
    const timer = alreadyShown ? undefined : setTimeout(showWaiting, PATIENCE_MS);
    this.node.ariaBusy = true;
    try {
      const answer = await search.ask(k, signal);
      const none = !answer.hits.length && (await this.#nothing(search, signal));
      signal.throwIfAborted();
      if (none) return this.#settle("", [none]);
      this.#list(search, answer, k);
      if (alreadyShown) this.node.querySelectorAll("a")[alreadyShown]?.focus({ preventScroll: true });
    } catch (error) {
      if (!signal.aborted) this.#settle("", [failed("The search failed", error, () => this.run(search, k))]);
    } finally {
      clearTimeout(timer);
    }
  }

  async #nothing(search, signal) {
    const { count } = await get("count", { where: where() }, signal);
    return count ? search.nothing() : where() ? noneMatch() : emptyCollection();
  }

  #list(search, { hits, seconds, query }, k) {
    const open = (at) => openDetail(hits.length, at, (other) => explain(query, hits[other]));
    const cards = hits.map((hit, at) =>
      card({
        id: hit.id,
        box: isPart(hit.match?.box) && hit.match.box,
        badge: hit.is_copy && (hit.match?.identical ? "Identical" : "Copy"),
        lead: element("span.score", { title: "Score" }, hit.score.toFixed(3)),
        note: spelled(hit.metadata)
          .map(([field, value]) => `${field}: ${value}`)
          .join(" · "),
        open: () => open(at),
      }),
    );
    const more = Math.min(2 * k, status.limits.k);
    this.#settle(`${search.summarise(hits)} in ${Math.max(1, Math.round(1000 * seconds))} ms`, [
      element("ul.cards", { "aria-label": "Hits" }, cards),
      hits.length === k && more > k ? button("Show more", () => this.run(search, more, k)) : "",
    ]);
  }

  #settle(summary, content, busy = false) {
    this.summary.textContent = summary;
    this.node.replaceChildren(...content);
    this.node.ariaBusy = busy;
  }
}
