// One attempt at a request. A failure is an Error with the database's `reason`.

const API = new URL("/v1/", location);
const address = new URLSearchParams(location.search);

export const token = address.get("token");

export const failure = (reason, message) => Object.assign(new Error(message), { reason });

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

const asJson = async (response) => JSON.parse((await response.text()) || "null", exact);

/** A path with no leading slash is the API's. `read` takes the response, and the rest is for `fetch`. */
export async function attempt(path, args = {}, { read = asJson, ...options } = {}) {
  const scope = path.startsWith("/") ? {} : { collection: collection || undefined };
  const url = withArguments(new URL(path, API), { ...args, ...scope });
  try {
    const response = await fetch(url, { ...options, headers: { Authorization: `Bearer ${token}` } });
    if (response.ok) return await read(response);
    const { reason, message } = await response.json().catch(() => ({ message: response.statusText }));
    throw failure(reason, message);
  } catch (error) {
    options.signal?.throwIfAborted();
    throw error instanceof TypeError ? offline() : error;
  }
}

/** The database's `location`, its `limits`, `methods` and `reasons`, and whether it is `preparing`. */
export const status = await attempt("/status");

/** Empty where there is one database. Another collection is another load of the page. */
export const collection = address.get("collection") ?? status.collection;
