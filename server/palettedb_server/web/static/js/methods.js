// The search methods, as the server lists them.

import { database } from "./connection.js";
import { status } from "./http.js";

/** Fills a menu, in which the methods that the collection lacks stay disabled. */
export function offerMethods(menu) {
  menu.append(...Object.keys(status.methods).map((name) => new Option(name, name)));
  addEventListener("heard", () => {
    const usable = database.info?.methods ?? []; // a server of 0.2.0 lists none
    for (const option of menu.options) option.disabled = usable.length > 0 && !usable.includes(option.value);
  });
}

export const aboutMethod = (method) => status.methods[method]?.summary ?? "";

export const verifies = (method) => status.methods[method]?.verifies;
