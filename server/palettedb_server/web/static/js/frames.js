// The moments at which two videos, animations or documents match, and each side's frame at one of them.

import { get, post } from "./api.js";
import { status } from "./http.js";

const STILL = { seconds: 0, pages: 0, times: [] };

export const isStill = ({ seconds, pages }) => !seconds && !pages;

const nearest = (times, time) =>
  times.reduce((a, b) => (Math.abs(b - time) < Math.abs(a - time) ? b : a), times[0]);

// A part has `ranges`, one on each side, and `moments` with a place on each. The query's side is first.

/** A moment for each stored frame within it. A side with no times may have a `page`. */
function partOfSpan([start, end, queryStart, queryEnd], [page, queryPage] = [], { times }) {
  const inside = times.filter((time) => start <= time && time < end);
  const shares = inside.length && queryEnd ? inside.map((time) => (time - start) / (end - start)) : [0.5];
  const at = (from, to, share) => Number((from + share * (to - from)).toFixed(3));
  return {
    ranges: [queryEnd ? [queryStart, queryEnd] : [queryPage, queryPage], end ? [start, end] : [page, page]],
    moments: shares.map((share) => [
      queryEnd ? at(queryStart, queryEnd, share) : queryPage,
      end ? nearest(inside.length ? inside : times, at(start, end, share)) : page,
    ]),
  };
}

/** With each stored page that matches none, beside the query's page in its place, if that is free. */
function withChanged(pairs, { pages }) {
  const [stored, own] = [0, 1].map((side) => new Set(pairs.map((pair) => pair[side])));
  const changed = [];
  for (let page = 1; page <= pages; page++) {
    const [near, nearQuery] = pairs.findLast(([other]) => other < page) ?? pairs[0];
    const queryPage = nearQuery + page - near;
    if (stored.has(page) || own.has(queryPage) || queryPage < 1) continue;
    own.add(queryPage);
    changed.push([page, queryPage, true]);
  }
  return [...pairs, ...changed].sort((a, b) => a[1] - b[1]);
}

/** Pages that follow one another on both sides are one part, which `differs` or does not. */
function partsOfPages(pairs) {
  const runs = [];
  for (const [page, queryPage, differs] of pairs) {
    const [lastQuery, last] = runs.at(-1)?.moments.at(-1) ?? [];
    const goesOn = page === last + 1 && queryPage === lastQuery + 1 && differs === runs.at(-1).differs;
    if (!goesOn) runs.push({ differs, moments: [] });
    runs.at(-1).moments.push([queryPage, page]);
  }
  const rangesOf = (moments) => [0, 1].map((side) => [moments[0][side], moments.at(-1)[side]]);
  return runs.map((run) => ({ ...run, ranges: rangesOf(run.moments) }));
}

async function ofStored({ id }, signal) {
  const extent = await get("extent", { id }, signal);
  return { extent, frameAt: (at) => ({ at: extent.seconds ? nearest(extent.times, at) : at }) };
}

/** The server decodes the file for each call, so one call gets many frames. */
async function ofUpload({ bytes }, places, signal) {
  const [batches, size] = [new Map(), status.limits.frames];
  let turn = Promise.resolve(); // so that a moving slider asks for no batch twice
  function sourceOf(jpeg) {
    const src = URL.createObjectURL(
      new Blob([Uint8Array.from(atob(jpeg), (letter) => letter.charCodeAt(0))]),
    );
    signal.addEventListener("abort", () => URL.revokeObjectURL(src));
    return src;
  }
  async function batch(number) {
    if (!batches.has(number)) {
      const at = JSON.stringify(places.slice(number * size, (number + 1) * size));
      const { extent, jpegs } = await post("query-frames", { at }, signal, bytes);
      batches.set(number, { extent, sources: jpegs.map(sourceOf) });
    }
    return batches.get(number);
  }
  async function frameAt(at, number) {
    const { sources } = await (turn = turn.catch(() => {}).then(() => batch(Math.floor(number / size))));
    return { at, src: sources[number % size] };
  }
  return { extent: (await batch(0)).extent, frameAt };
}

/** Words, colours and a part of a picture have no frames. */
function ofQuery(query, places, signal) {
  if (query.box || places[0] === undefined || !(query.id || query.bytes)) return { extent: STILL };
  return query.id ? ofStored(query, signal) : ofUpload(query, places, signal);
}

/**
 * Nothing, between two stills. Otherwise the `parts`, all their `moments`, each side's
 * `extents`, and `framesAt(number)`, which gives what to change in each side to show that moment.
 */
export async function framesOf([query, stored], { relation, spans = [], pages = [] }, signal) {
  if (!spans.length && !pages.length) return undefined;
  const second = await ofStored(stored, signal);
  const timed = spans.map((span, at) => partOfSpan(span, pages[at] ?? pages[0], second.extent));
  const pairs = timed.length ? [] : relation === "lookalike" ? pages : withChanged(pages, second.extent);
  const places = [...timed, ...partsOfPages(pairs)].flatMap((part) => part.moments.map(([at]) => at));
  const first = await ofQuery(query, places, signal);
  const real = pairs.filter(([, queryPage, differs]) => !differs || queryPage <= first.extent.pages);
  if (isStill(first.extent) && isStill(second.extent)) return undefined;
  const parts = [...timed, ...partsOfPages(real)];
  const moments = parts.flatMap((part) => part.moments);
  const frameOf = ({ extent, frameAt }, at, number) => (isStill(extent) ? {} : frameAt(at, number));
  return {
    parts,
    moments,
    extents: [first.extent, second.extent],
    framesAt: (number) =>
      Promise.all([first, second].map((it, side) => frameOf(it, moments[number][side], number))),
  };
}
