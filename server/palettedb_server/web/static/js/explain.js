// Says why a hit matched, as a comparison for the detail dialog.

import { storedSide } from "./detail.js";
import { percent } from "./dom.js";
import { verifies } from "./methods.js";
import { areaOf, isPart } from "./pictures.js";

const LEAST_TURN = 1; // degree

function traitsOf({ identical, mirrored, angle, box, query_box }) {
  if (identical) return [];
  const turn = `Turned ${Math.round(Math.abs(angle))}° ${angle > 0 ? "anticlockwise" : "clockwise"}`;
  return [
    mirrored && "Mirrored",
    Math.abs(angle) >= LEAST_TURN && turn,
    isPart(box) ? `Shows ${percent(areaOf(box))} of the stored picture` : "Shows the whole stored picture",
    isPart(query_box) && `${percent(areaOf(query_box))} of the query matches`,
  ].filter(Boolean);
}

function verdictOf({ method }, { match, is_copy }) {
  if (!method) return ["Matched by colour", "The score is 1 where the picture has just the wanted shares."];
  if (match?.identical) return ["The identical file", "The two are the same, byte for byte."];
  const outlined = "The details line up within the outlines.";
  if (is_copy) return ["A copy", `The two are versions of one picture. ${outlined}`];
  if (match) return ["Contains the query", outlined];
  const caveat = verifies(method)
    ? "It was not found to be a copy."
    : `The method ${method} does not check for copies.`;
  return ["A lookalike", `It has similar colours and texture, which says nothing of its subject. ${caveat}`];
}

/** A box within the searched part, as a box within the whole query. */
function within([left, top, right, bottom] = [0, 0, 1, 1], inner) {
  return inner.map((edge, at) => (at % 2 ? top + edge * (bottom - top) : left + edge * (right - left)));
}

export async function explain(query, hit) {
  const [verdict, reason] = verdictOf(query, hit);
  const box = hit.match ? within(query.box, hit.match.query_box) : query.box;
  return {
    title: verdict,
    reason,
    traits: [`Score ${hit.score.toFixed(3)}`, ...(hit.match ? traitsOf(hit.match) : [])],
    sides: [
      { ...query, box },
      { ...(await storedSide("Stored", hit.id)), box: hit.match?.box },
    ],
  };
}
