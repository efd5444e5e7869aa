// Small things that this tab remembers across a reload.

import { collection, token } from "./http.js";

const nameOf = (key) => `${token.slice(0, 8)}/${collection}/${key}`;

export const recall = (key) => JSON.parse(sessionStorage.getItem(nameOf(key))) ?? undefined;

export const remember = (key, value) => sessionStorage.setItem(nameOf(key), JSON.stringify(value ?? null));
