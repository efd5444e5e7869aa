// The relations in words, from the closest to the furthest. Only the page has the two for a search by a part.

import { element } from "./dom.js";

export const RELATIONS = {
  source: { label: "Source", title: "The source", meaning: "The part was cut from this picture." },
  contains: {
    label: "Has the part",
    title: "It has the part",
    meaning: "The part was found in it, and verified.",
  },
  identical: { label: "Identical", title: "The identical file", meaning: "The same, byte for byte." },
  same: {
    label: "Same",
    title: "The same picture",
    meaning: "One frame and content, saved differently.",
    ofFrames: "All of it, saved differently.",
  },
  edited: {
    label: "Edited",
    title: "An edited copy",
    meaning: "From one picture, and visibly changed.",
    ofFrames: "They share the parts that are marked below.",
  },
  related: {
    label: "Related",
    title: "Related, not a copy",
    meaning: "They line up, yet show different things.",
    ofFrames: "The parts that are marked below are alike, which is too little for a copy.",
  },
  lookalike: { label: "Lookalike", title: "A lookalike", meaning: "It looks alike, and no more is known." },
};

export const badge = (relation) => element(`span.badge.${relation}`, {}, RELATIONS[relation].label);
