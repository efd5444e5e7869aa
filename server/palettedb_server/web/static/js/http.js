// One attempt at a request. A failure is an Error with the database's `reason`.

const API = new URL("/v1/", location);
const address = new URLSearchParams(location.search);

export const token = address.get("token");

export const failure = (reason, message) => Object.assign(new Error(message), { reason });

/** A failure that the server sent. One of the connection behind it is in gRPC's words, so it is reworded. */
export function reported({ reason, message }) {
  const words = { unavailable: "cannot be reached", deadline_exceeded: "did not answer in time" }[reason];
  return failure(reason, words ? `The database at ${status.location} ${words}.` : message);
}

export const offline = () => failure("offline", "The page's server does not answer.");

/** An argument that is a list is repeated, and one that is missing is left out. */
export function withArguments(start, args) {
  const given = Object.entries(args).flatMap(([name, value]) =>
    [value ?? []].flat().map((each) => [name, each]),
  );
  return given.length ? `${start}?${new URLSearchParams(given)}` : start;
}

/** An integer too large for a Number, which metadata may hold, becomes a BigInt. */
const exact = (key, value, { source } = {}) =>
  typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source)
    ? BigInt(source)
    : value;

export const parsed = (text) => JSON.parse(text || "null", exact);

const asJson = async (response) => parsed(await response.text());

/** A path with no leading slash is the API's. `read` takes the response, and the rest is for `fetch`. */
export async function attempt(path, args = {}, { read = asJson, headers, ...options } = {}) {
  const scope = path.startsWith("/") ? {} : { collection: collection || undefined };
  const url = withArguments(new URL(path, API), { ...args, ...scope });
  try {
    const response = await fetch(url, {
      ...options,
      headers: { ...headers, Authorization: `Bearer ${token}` },
    });
    if (response.ok) return await read(response);
    throw reported(await response.json().catch(() => ({ message: response.statusText })));
  } catch (error) {
    options.signal?.throwIfAborted();
    throw error instanceof TypeError ? offline() : error;
  }
}

/** The database's `location`, its `limits`, `methods` and `reasons`, and whether it is `preparing`. */
export const status = await attempt("/status");

/** Empty where there is one database. Another collection is another load of the page. */
export const collection = address.get("collection") ?? status.collection;
