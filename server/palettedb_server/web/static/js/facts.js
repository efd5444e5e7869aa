// A record in words.

import { bytes, counted, element } from "./dom.js";

/** Metadata as pairs of a field and its value in words. */
export const spelled = (metadata) =>
  Object.entries(metadata).map(([field, value]) => [field, [value].flat().join(", ")]);

export const sizeOf = ({ width, height, format, file_size }) =>
  [width ? `${width} × ${height}` : "No picture", format, file_size && bytes(file_size)]
    .filter(Boolean)
    .join(" · ");

const list = (pairs) =>
  element(
    "dl.facts",
    {},
    pairs.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]),
  );

export function facts(record) {
  const file = record.path ? [["File", record.path]] : [];
  return list([["Size", sizeOf(record)], ...file, ...spelled(record.metadata)]);
}

/** In place of a thumbnail. */
export function standIn({ width, pdq, vectors, metadata }) {
  const has = pdq ? "a hash" : vectors.length ? counted(vectors.length, "vector") : "metadata";
  const why = width ? "No thumbnail is kept" : `Only ${has}, and no picture`;
  return element("div.stand-in", {}, element("p.muted", {}, why), list(spelled(metadata)));
}
