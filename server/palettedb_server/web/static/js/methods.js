// The search methods, as the server lists them.

import { status } from "./http.js";

export const methodOptions = () => Object.keys(status.methods).map((name) => new Option(name, name));

export const aboutMethod = (method) => status.methods[method]?.summary ?? "";

export const verifies = (method) => status.methods[method]?.verifies;
