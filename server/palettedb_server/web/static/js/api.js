// Requests to the server. A failure is an Error with the database's `reason`.

const API = new URL("/v1/", location);

export const failure = (reason, message) => Object.assign(new Error(message), { reason });

const stopped = () => failure("offline", "The page's server does not answer.");

export function withArguments(start, args) {
  const given = Object.entries(args).filter(([, value]) => value !== undefined && value !== null);
  return given.length ? `${start}?${new URLSearchParams(given)}` : start;
}

export const thumbnailOf = (id) => withArguments("/v1/thumbnail", { id });

export async function send(path, args, options) {
  const response = await fetch(withArguments(new URL(path, API), args), options).catch((error) => {
    throw error.name === "AbortError" ? error : stopped();
  });
  if (response.ok) return response;
  const { reason, message } = await response.json().catch(() => ({ message: response.statusText }));
  throw failure(reason, message);
}

/** An integer too large for a Number, which metadata may hold, becomes a BigInt. */
const exact = (key, value, { source } = {}) =>
  typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source)
    ? BigInt(source)
    : value;

const read = async (response) => JSON.parse(await response.text(), exact);

export const get = async (path, args = {}, signal) => read(await send(path, args, { signal }));

export const post = async (path, args, signal, body) =>
  read(await send(path, args, { method: "POST", signal, body }));

/** A search's `hits`, and the `seconds` that it took. */
export async function search(...request) {
  const began = performance.now();
  return { ...(await post(...request)), seconds: (performance.now() - began) / 1000 };
}

/** Runs long work to its result. Aborting `signal` stops it on the server too. */
export async function job(path, args, signal, onProgress) {
  const response = await send(path, args, { method: "POST", signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unfinished = ""; ;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    signal.throwIfAborted();
    if (done) throw stopped();
    const lines = value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const event of lines.map((line) => JSON.parse(line))) {
      if (event.error) throw failure(event.error.reason, event.error.message);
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

/** The database's `name`, its `limits` and `methods`, and whether it is `preparing`, as last heard. */
export const status = await get("/status");
