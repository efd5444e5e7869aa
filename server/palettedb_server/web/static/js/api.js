// The requests that views make. All but a job outlast an outage.

import { persist } from "./connection.js";
import { attempt, offline, parsed, reported } from "./http.js";

export const send = (...request) => persist(() => attempt(...request));

export const get = (path, args, signal) => send(path, args, { signal });

export const post = (path, args, signal, body) => send(path, args, { method: "POST", signal, body });

export const countOf = async (where, signal) => (await get("count", { where }, signal)).count;

export const asBlob = (response) => response.blob();

/** Has the page's server keep something for a reload. */
export const shelve = (key, body) => send("/shelf", { key }, { method: "PUT", body });

/** Nothing, if it is no longer kept. */
export const unshelve = (key, options) =>
  send("/shelf", { key }, options).catch((error) => {
    if (error.reason !== "not_found") throw error;
  });

/** A search's `hits`, and the `seconds` that it took. `onProgress` hears how far a video or a PDF is. */
export const search = (path, args, signal, body, onProgress) =>
  persist(async () => {
    const began = performance.now();
    const { hits } = await (body
      ? job(path, args, signal, onProgress, body)
      : attempt(path, args, { method: "POST", signal }));
    return { hits, seconds: (performance.now() - began) / 1000 };
  });

/** Runs long work to its result. Aborting `signal` stops it on the server too. */
export async function job(path, args, signal, onProgress, body) {
  const [headers, read] = [{ Accept: "application/x-ndjson" }, (response) => response.body];
  const stream = await attempt(path, args, { method: "POST", signal, body, headers, read });
  const reader = stream.pipeThrough(new TextDecoderStream()).getReader();
  for (let unfinished = ""; ;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    signal.throwIfAborted();
    if (done) throw offline();
    const lines = value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const event of lines.map(parsed)) {
      if (event.error) throw reported(event.error);
      if (!event.progress) return event.result;
      onProgress(event.progress);
    }
  }
}

/** Gives a function that aborts the signal it last gave, and gives a new one. */
export function superseding() {
  let latest;
  return () => {
    latest?.abort();
    latest = new AbortController();
    return latest.signal;
  };
}
