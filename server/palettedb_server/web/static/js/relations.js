// The relations in words, from the closest to the furthest.

import { element } from "./dom.js";

export const RELATIONS = {
  identical: { label: "Identical", title: "The identical file", meaning: "The same, byte for byte." },
  same: { label: "Same", title: "The same picture", meaning: "One frame and content, saved differently." },
  edited: { label: "Edited", title: "An edited copy", meaning: "From one picture, and visibly changed." },
  related: {
    label: "Related",
    title: "Related, not a copy",
    meaning: "They line up, yet show different things.",
  },
  lookalike: {
    label: "Lookalike",
    title: "A lookalike",
    meaning: "Alike in colour and texture, which says nothing of the subject.",
  },
};

export const badge = (relation) => element(`span.badge.${relation}`, {}, RELATIONS[relation].label);
