// Says how two pictures match, as a comparison for the detail dialog.

import { database } from "./connection.js";
import { storedSide } from "./detail.js";
import { counted, percent } from "./dom.js";
import { framesOf } from "./frames.js";
import { between, cornersOf } from "./homography.js";
import { verifies } from "./methods.js";
import { areaOf, isPart, within } from "./pictures.js";
import { RELATIONS } from "./relations.js";

const LEAST_TURN = 1; // degree
const UPSIDE_DOWN = 135; // a mirror and a half turn are one flip, top to bottom

function poseOf({ mirrored, angle }) {
  const isFlipped = mirrored && Math.abs(angle) > UPSIDE_DOWN;
  const turn = isFlipped ? angle - 180 * Math.sign(angle) : angle;
  const degrees = Math.round(Math.abs(turn));
  const way = degrees === 180 ? "" : turn > 0 ? " anticlockwise" : " clockwise";
  return [
    mirrored && (isFlipped ? "Flipped top to bottom" : "Mirrored"),
    Math.abs(turn) >= LEAST_TURN && `Turned ${degrees}°${way}`,
  ];
}

/** `first` and `second` are what to call the two pictures. */
function traitsOf(match, first, second) {
  if (!match || match.identical) return [];
  const { box, query_box, differences } = match;
  return [
    ...poseOf(match),
    isPart(box) ? `Shows ${percent(areaOf(box))} of the ${second}` : `Shows the whole ${second}`,
    isPart(query_box) && `${percent(areaOf(query_box))} of the ${first} matches`,
    differences.length && `Differs in ${counted(differences.length, "place")}`,
  ].filter(Boolean);
}

function mapped(box, corners) {
  const points = cornersOf(box).map(between(corners).into);
  const [across, down] = [0, 1].map((axis) => points.map((point) => point[axis]));
  return [Math.min(...across), Math.min(...down), Math.max(...across), Math.max(...down)];
}

/** The two sides with their outlines, and the second's `corners` in the whole of the first. */
function aligned(first, second, match) {
  if (!match) return { sides: [first, second] };
  const { box, differences } = match;
  const shared = within(first.box, match.query_box);
  const corners = match.corners.length === 4 && match.corners.map((corner) => within(first.box, corner));
  const inFirst = corners ? differences.map((each) => mapped(each, corners)) : [];
  return {
    sides: [
      { ...first, box: isPart(shared) && shared, differences: inFirst },
      { ...second, box: isPart(box) && box, differences },
    ],
    corners,
  };
}

/**
 * The first is called by its `noun`, and the second by its `adjective`. A match is that of the best pair of
 * frames, so it holds for one part, and its differences for one moment.
 */
export async function compared(first, second, hit, [noun, adjective], signal) {
  const frames = await framesOf([first, second], hit, signal);
  const match = frames?.moments.length > 1 ? hit.match && { ...hit.match, differences: [] } : hit.match;
  const unit = !frames ? "picture" : hit.spans.length ? "frame" : "page";
  const { title, meaning, ofFrames } = RELATIONS[hit.relation];
  return {
    title,
    reason: (frames && ofFrames) || meaning,
    traits: traitsOf(match, noun, `${adjective} ${unit}`),
    frames,
    ...aligned(first, second, frames?.parts.length > 1 || !database.info.thumbnails ? undefined : match),
  };
}

function verdictOf({ method, text }, { relation }, { title, reason }) {
  if (text) return ["Matched by meaning", "Words score low, so go by the order of the hits."];
  if (!method) return ["Matched by colour", "The score is 1 where the picture has just the wanted shares."];
  if (relation !== "lookalike") return [title, reason];
  const caveat = verifies(method)
    ? "It was not found to be a copy."
    : `The method ${method} does not check for copies.`;
  return [title, `${reason} ${caveat}`];
}

export async function explain(query, hit, signal) {
  const stored = await storedSide("Stored", hit.id, signal);
  const comparison = await compared(query, stored, hit, ["query", "stored"], signal);
  const [title, reason] = verdictOf(query, hit, comparison);
  return { ...comparison, title, reason, traits: [`Score ${hit.score.toFixed(3)}`, ...comparison.traits] };
}
