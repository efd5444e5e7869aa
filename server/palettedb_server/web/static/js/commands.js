// Commands for the user to paste into a shell.

import { collection, status } from "./http.js";

const quoted = (word) => (/^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** `palettedb VERB DB ...`, for the collection in view. */
export function command(verb, ...words) {
  const database = collection ? `${status.location}/${collection}` : status.location;
  return ["palettedb", verb, database, ...words].map(quoted).join(" ");
}
