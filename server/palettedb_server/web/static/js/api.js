// Requests to the server. A failure is an Error with the database's `reason`.

export const failure = (reason, message) => Object.assign(new Error(message), { reason });

const stopped = () => failure("offline", "The page's server does not answer.");

export function withArguments(start, args) {
  const given = Object.entries(args).filter(([, value]) => value !== undefined && value !== null);
  return given.length ? `${start}?${new URLSearchParams(given)}` : start;
}

export const thumbnailOf = (id) => withArguments("/api/thumbnail", { id });

export async function send(path, args, options) {
  const response = await fetch(withArguments(`/api/${path}`, args), options).catch((error) => {
    throw error.name === "AbortError" ? error : stopped();
  });
  if (response.ok) return response;
  const { reason, message } = await response.json().catch(() => ({ message: response.statusText }));
  throw failure(reason, message);
}

export const get = async (path, args = {}, signal) => (await send(path, args, { signal })).json();

export const post = async (path, args, signal, body) =>
  (await send(path, args, { method: "POST", signal, body })).json();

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

/** The database's `name`, its `limits`, and whether it is `preparing`, as main.js last heard. */
export const status = {};
