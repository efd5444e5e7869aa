// The moments at which two videos, animations or documents match, and each side's frame at one of them.

import { get, post } from "./api.js";
import { status } from "./http.js";

const STILL = { seconds: 0, pages: 0, times: [] };

export const isStill = ({ seconds, pages }) => !seconds && !pages;

const nearest = (times, time) =>
  times.reduce((a, b) => (Math.abs(b - time) < Math.abs(a - time) ? b : a), times[0]);

// A part has a `range` on each side, and `moments` with a place on each side. The query's side is first.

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

/** Pages that follow one another on both sides are one part. */
function partsOfPages(pairs) {
  const runs = [];
  for (const [page, queryPage] of pairs) {
    const [lastQuery, last] = runs.at(-1)?.at(-1) ?? [];
    if (page !== last + 1 || queryPage !== lastQuery + 1) runs.push([]);
    runs.at(-1).push([queryPage, page]);
  }
  return runs.map((moments) => ({
    ranges: [0, 1].map((side) => [moments[0][side], moments.at(-1)[side]]),
    moments,
  }));
}

async function ofStored({ id }, signal) {
  const extent = await get("extent", { id }, signal);
  return { extent, frameAt: (at) => ({ at: extent.seconds ? nearest(extent.times, at) : at }) };
}

/** The server decodes the file for each call, so one call gets many frames. */
async function ofUpload({ bytes }, places, signal) {
  const [batches, size] = [new Map(), status.limits.frames];
  function sourceOf(jpeg) {
    const src = URL.createObjectURL(
      new Blob([Uint8Array.from(atob(jpeg), (letter) => letter.charCodeAt(0))]),
    );
    signal.addEventListener("abort", () => URL.revokeObjectURL(src));
    return src;
  }
  async function batch(number) {
    const at = JSON.stringify(places.slice(number * size, (number + 1) * size));
    if (!batches.has(number)) batches.set(number, post("query-frames", { at }, signal, bytes));
    return batches.get(number).catch((error) => {
      batches.delete(number);
      throw error;
    });
  }
  async function frameAt(at, number) {
    const { jpegs } = await batch(Math.floor(number / size));
    return { at, src: sourceOf(jpegs[number % size]) };
  }
  return { extent: (await batch(0)).extent, frameAt };
}

/**
 * Nothing, between two stills. Otherwise the `parts` that match, all their `moments`, each side's
 * `extents`, and `framesAt(number)`, which gives what to change in each side to show that moment.
 */
export async function framesOf([query, stored], { spans = [], pages = [] }, signal) {
  if (!spans.length && !pages.length) return undefined;
  const second = await ofStored(stored, signal);
  const parts = spans.length
    ? spans.map((span, at) => partOfSpan(span, pages[at] ?? pages[0], second.extent))
    : partsOfPages(pages);
  const moments = parts.flatMap((part) => part.moments);
  const places = moments.map(([at]) => at);
  const first =
    query.box || places[0] === undefined
      ? { extent: STILL }
      : await (query.id ? ofStored(query, signal) : ofUpload(query, places, signal));
  const frameOf = ({ extent, frameAt }, at, number) => (isStill(extent) ? {} : frameAt(at, number));
  return {
    parts,
    moments,
    extents: [first.extent, second.extent],
    framesAt: (number) =>
      Promise.all([first, second].map((it, side) => frameOf(it, moments[number][side], number))),
  };
}
