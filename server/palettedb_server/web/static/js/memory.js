// Small things that this tab remembers across a reload.

import { collection, token } from "./http.js";

/** By default a `scope` is one start of the page. */
const nameOf = (key, scope = token.slice(0, 8)) => `${scope}/${collection}/${key}`;

export const recall = (key, scope) => JSON.parse(sessionStorage.getItem(nameOf(key, scope))) ?? undefined;

export const remember = (key, value, scope) =>
  sessionStorage.setItem(nameOf(key, scope), JSON.stringify(value ?? null));
