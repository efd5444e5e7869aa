// A search's verdict and its hits, set apart by relation, with the waiting, empty and failed states.

import { countOf, superseding } from "./api.js";
import { version } from "./connection.js";
import { openDetail } from "./detail.js";
import { button, byKey, clamp, counted, element, redraw } from "./dom.js";
import { explain } from "./explain.js";
import { spelled } from "./facts.js";
import { noneMatch, where } from "./filters.js";
import { status } from "./http.js";
import { verifies } from "./methods.js";
import { framed, idLine, isPart } from "./pictures.js";
import { badge, RELATIONS } from "./relations.js";
import { amend, linkTo } from "./route.js";
import { emptyCollection, failed, notice, waiting, working } from "./states.js";

const FIRST_HITS = 40;
const STAGES = { sending: "Sending the file", reading: "Reading the file" };
const PATIENCE_MS = 700; // until then the last hits stay, so that a quick search does not flicker

const asText = (value) => JSON.stringify(value, (key, each) => (typeof each === "bigint" ? `${each}` : each));

/** A thumbnail of a frame that matches, which searches from its record, above a Details button. */
function card({ id, score, match, metadata, spans, pages }, method, open) {
  const [start, end] = spans[0] ?? [];
  const at = end ? (start + end) / 2 : pages[0]?.[0];
  const outlines = spans.length + pages.length < 2 && match;
  const note = spelled(metadata)
    .map((pair) => pair.join(": "))
    .join(" · ");
  return element(
    "li.card",
    {},
    element(
      "a.stage",
      {
        href: linkTo("search", { like: id, method }),
        title: "Search from this picture",
        "aria-label": `Search from ${id}`,
        "data-key": `hit ${id}`,
      },
      framed({ id, at, box: isPart(outlines?.box) && match.box, differences: outlines?.differences }),
    ),
    element(
      "div.row",
      {},
      element("span.score", { title: "Score" }, score.toFixed(3)),
      button("Details", open, "", { "aria-label": `Details of ${id}`, "data-key": `details ${id}` }),
    ),
    idLine(id),
    note && element("p.clipped.muted", { title: note }, note),
  );
}

const verdictLine = ({ tone = "plain", title, advice, action }) =>
  element(
    `div.verdict.${tone}`,
    { role: "status" },
    element("h2", {}, title),
    element("p", {}, advice),
    action,
  );

/** One band for each relation. Hits that were not checked have none to show. */
function bands({ hits, query }, chosenMethod) {
  const inOrder = Object.keys(RELATIONS).flatMap((name) => hits.filter(({ relation }) => relation === name));
  const open = (hit) => () =>
    openDetail(hits.length, inOrder.indexOf(hit), (at, signal) => explain(query, inOrder[at], signal));
  const cards = (some, label) =>
    element(
      "ul.cards",
      { "aria-label": label },
      some.map((hit) => card(hit, chosenMethod, open(hit))),
    );
  if (!verifies(query.method)) return cards(inOrder, "Hits");
  const band = ([relation, some]) => {
    const { label, meaning } = RELATIONS[relation];
    const count = element("span.muted", {}, counted(some.length, "picture"));
    const heading = element("h3", { title: meaning }, badge(relation), count);
    return element(`li.band.${relation}`, {}, heading, cards(some, label));
  };
  return element("ul.bands", {}, [...Map.groupBy(inOrder, ({ relation }) => relation)].map(band));
}

export class Results {
  #nextSignal = superseding();
  #shown = {}; // which `search` the hits are of, at what `k` and `version`, and their `content`
  #foot = element("div.foot");

  constructor(node, summary) {
    Object.assign(this, { node, summary });
  }

  /** Stops the search under way and shows `content` instead. */
  reset(...content) {
    this.#nextSignal();
    this.#settle("", content);
  }

  /**
   * Shows the search that an address's `args` stand for. `ask(k, signal, onProgress)` gives its `hits`,
   * `seconds` and `summary`, the `query` to set beside each hit, and any `verdict`.
   */
  async run(args, ask) {
    const { k: given, ...rest } = args;
    const k = clamp(parseInt(given) || FIRST_HITS, 1, status.limits.k);
    const [wanted, signal] = [{ search: asText(rest), k, version: version() }, this.#nextSignal()];
    const isListed = wanted.search === this.#shown.search;
    this.node.ariaBusy = !isListed;
    if (isListed && k === this.#shown.k && wanted.version === this.#shown.version) return;
    const retry = () => this.run(args, ask);
    const stopped = () => this.reset(notice("The search was stopped", "", button("Try again", retry)));
    const [spinner, bar] = [waiting("Searching"), working("Searching", stopped, STAGES)];
    const showWaiting = () => signal.aborted || this.#settle("", [spinner], true);
    const timer = isListed ? undefined : setTimeout(showWaiting, PATIENCE_MS);
    function onProgress(progress) {
      spinner.replaceWith(bar.node);
      bar.report(progress);
    }
    try {
      const answer = await ask(k, signal, onProgress);
      const isEmpty = !answer.hits.length && !(await countOf(where(), signal));
      signal.throwIfAborted();
      if (isEmpty && answer.verdict?.tone !== "hidden")
        this.#settle("", [where() ? noneMatch() : emptyCollection()]);
      else this.#list(answer, wanted, args.method);
    } catch (error) {
      if (signal.aborted) return;
      if (isListed && k > this.#shown.k)
        redraw(this.#foot, failed("No more hits could be found", error, retry));
      else
        this.#settle("", [
          failed(error.reason === "gone" ? "That file is gone" : "The search failed", error, retry),
        ]);
    } finally {
      clearTimeout(timer);
    }
  }

  #list(answer, wanted, chosenMethod) {
    const { hits, seconds, summary, verdict, query } = answer;
    const content = asText([wanted.search, wanted.k, hits, verdict?.title, query.record]);
    if (content !== this.#shown.content) {
      const firstNew = this.#foot.contains(document.activeElement) && hits[this.#shown.k];
      const more = Math.min(2 * wanted.k, status.limits.k);
      const hasMore = hits.length === wanted.k && more > wanted.k;
      this.#foot.replaceChildren(hasMore ? button("Show more", () => amend({ k: more })) : "");
      this.#settle(hits.length ? `${summary} in ${Math.max(1, Math.round(1000 * seconds))} ms` : "", [
        verdict && verdictLine(verdict),
        bands(answer, chosenMethod),
        this.#foot,
      ]);
      if (firstNew) byKey(`hit ${firstNew.id}`, this.node).focus({ preventScroll: true });
    }
    this.#shown = { ...wanted, content };
  }

  #settle(summary, content, busy = false) {
    this.#shown = {};
    this.summary.textContent = summary;
    redraw(this.node, ...content);
    this.node.ariaBusy = busy;
  }
}
