// What a search may be said to show. Each "no" is only as wide as what was looked at.

import { database } from "./connection.js";
import { button, counted } from "./dom.js";
import { clearFilters, where } from "./filters.js";
import { verifies } from "./methods.js";
import { step } from "./route.js";

const LEAST_PIXELS = 40; // a side of a part, under which it has too few keypoints

const copies = (count) => counted(count, "copy", "copies");

const isCopy = (hit) => hit.is_copy;

const isByPart = ({ box, method }) => Boolean(box) || method === "region";

const isSource = (hit) => hit.relation === "source";

/** A stored picture is no copy of its own part, and to have a part is no edit. */
export function asShown(query, hit) {
  if (hit.id === query.id) return { ...hit, relation: "source", is_copy: false };
  return isByPart(query) && hit.is_copy ? { ...hit, relation: "contains" } : hit;
}

export function summaryOf({ method, box }, all) {
  const [scope, hits] = [where() ? "In the filter: " : "", all.filter((hit) => !isSource(hit))];
  if (method === "region")
    return scope + counted(hits.length, hits.length < all.length ? "other hit" : "hit");
  const count = (relation) => hits.filter((hit) => hit.relation === relation).length;
  const [related, lookalikes] = [count("related"), count("lookalike")];
  const kinds = [
    verifies(method) && (box ? `${count("contains")} with the part` : copies(hits.filter(isCopy).length)),
    related && `${related} related`,
    lookalikes && counted(lookalikes, "lookalike"),
  ];
  return scope + kinds.filter(Boolean).join(", ");
}

function isTooSmall({ box, width, height }) {
  return box && Math.min((box[2] - box[0]) * width, (box[3] - box[1]) * height) < LEAST_PIXELS;
}

function found(query, finds, isCut) {
  const [least, among] = [isCut ? "at least " : "", where() ? " in the filter" : ""];
  const pictures = counted(finds.length, query.id && query.box ? "other picture" : "picture");
  const what = isByPart(query) ? `inside ${least}${pictures}` : least + copies(finds.length);
  return { tone: "yes", title: `Found ${what}${among}` };
}

function notFound(query, hits, hasSource) {
  const { id, method, box } = query;
  const action = method !== "auto" && button("Show lookalikes", () => step({ method: "auto" }));
  if (hasSource) return { title: "Found only in the picture that it was cut from", action };
  if (method === "region" && hits.length) {
    const advice = "The pictures below line up with it, but they differ from it or it shows too little.";
    return { title: "This part was not verified in any picture", advice, action };
  }
  if (isTooSmall(query) || (id && box && method === "region")) {
    const advice = id
      ? "Not even its own picture was found. Draw a larger box, or drop the original file."
      : "Draw a larger box.";
    return {
      title: `This part is too small ${isTooSmall(query) ? "" : "or too plain "}to look up`,
      advice,
      action,
    };
  }
  if (isByPart(query)) {
    const asPart = box ? "This part was not found" : "No picture has all of this one as a part";
    const title = method === "region" ? asPart : "No copy of this part was found";
    return {
      tone: "no",
      title,
      advice: "A detail is missed unless it shows in a 160-pixel thumbnail.",
      action,
    };
  }
  const unverified = hits.length ? "None of the pictures below was verified as one." : "";
  const advice = database.info.thumbnails ? unverified : "Only hashes were compared, and they miss a crop.";
  return { tone: "no", title: "No copy found", advice, action };
}

/**
 * A `title`, and perhaps a `tone`, some `advice` and an `action`.
 * `unfiltered()` gives the hits without the filter. `isCut` says that there may be more hits.
 */
export async function verdictOf(query, hits, isCut, unfiltered) {
  const { method } = query;
  if (!verifies(method)) {
    const action = button("Check for copies", () => step({ method: "auto" }));
    return { title: "Not checked for copies", advice: `${method} only ranks by looks.`, action };
  }
  const finds = hits.filter(isCopy);
  if (finds.length) return found(query, finds, isCut && finds.length === hits.length);
  const all = where() ? await unfiltered() : hits;
  if (all.some(isCopy)) {
    const title = `The filter hides ${isByPart(query) ? "a picture with this part" : "a copy"}`;
    return {
      tone: "hidden",
      title,
      advice: "None is among the pictures that pass it.",
      action: clearFilters(),
    };
  }
  return notFound(query, hits, all.some(isSource));
}
