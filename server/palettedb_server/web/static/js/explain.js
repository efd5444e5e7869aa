// Says how two pictures match, as a comparison for the detail dialog.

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

/** `roles` are what to call the query and the stored record. Of many frames, a match is about one. */
export function traitsOf({ match, spans = [], pages = [] }, ...roles) {
  if (!match || match.identical) return [];
  const { box, query_box, differences } = match;
  const unit = spans.length ? "'s frame" : pages.length ? "'s page" : "";
  const [first, second] = roles.map((role) => role + unit);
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

/** A match is that of the best pair of frames. It holds for one part, and its differences for one moment. */
export async function compared(first, second, hit, signal) {
  const frames = await framesOf([first, second], hit, signal);
  const match = frames?.moments.length > 1 ? hit.match && { ...hit.match, differences: [] } : hit.match;
  return { ...aligned(first, second, frames?.parts.length > 1 ? undefined : match), frames };
}

const isOfMany = ({ spans, pages }) => spans.length + pages.length > 0;

function verdictOf({ method, text }, hit) {
  const { relation } = hit;
  if (text) return ["Matched by meaning", "Words score low, so go by the order of the hits."];
  if (!method) return ["Matched by colour", "The score is 1 where the picture has just the wanted shares."];
  const { title, meaning } = RELATIONS[relation];
  if (relation === "edited" && isOfMany(hit)) return [title, "They share the parts that are marked below."];
  if (relation !== "lookalike") return [title, meaning];
  const caveat = verifies(method)
    ? "It was not found to be a copy."
    : `The method ${method} does not check for copies.`;
  return [title, `${meaning} ${caveat}`];
}

export async function explain(query, hit, signal) {
  const [title, reason] = verdictOf(query, hit);
  return {
    title,
    reason,
    traits: [
      `Score ${hit.score.toFixed(3)}`,
      ...traitsOf(hit, "query", isOfMany(hit) ? "stored file" : "stored picture"),
    ],
    ...(await compared(query, await storedSide("Stored", hit.id, signal), hit, signal)),
  };
}
