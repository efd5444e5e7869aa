// Asks the database how it is, every two seconds. That one question finds both outages and changes.

import { attempt, failure, status } from "./http.js";

const POLL_MS = 2000;
const SILENCE_MS = 6000;
const PASSING = ["offline", "unavailable", "deadline_exceeded", "cancelled", "overloaded", "unauthenticated"];

/** The last `info`, and the `trouble` since. The window gets a "heard" event with each answer or failure. */
export const database = { info: undefined, trouble: undefined };
let outages = 0;
let asking;

/** Differs whenever anything stored does. */
export const version = ({ info } = database) => info && `${info.revision}/${info.generation}/${info.count}`;

function hear(news) {
  if (news.trouble) outages++;
  Object.assign(database, { trouble: undefined }, news);
  dispatchEvent(new Event("heard"));
}

const restarted = (error) => {
  throw error.reason === "unauthenticated" ? failure("restarted", "The page has a new address.") : error;
};

async function ask() {
  const silence = failure("silent", `${status.location} does not answer.`);
  const timer = setTimeout(hear, SILENCE_MS, { trouble: silence });
  try {
    Object.assign(status, await attempt("/status").catch(restarted));
    return { info: await attempt("info") };
  } catch (error) {
    return { trouble: error.reason === "deadline_exceeded" ? silence : error };
  } finally {
    clearTimeout(timer);
    asking = undefined;
  }
}

export const check = () => (asking ??= ask().then(hear));

/** Gives once a question that was asked after this call has its answer. */
export async function recheck() {
  await asking;
  await check();
}

export async function reachable() {
  await recheck();
  while (database.trouble) await new Promise((resolve) => addEventListener("heard", resolve, { once: true }));
}

/** Repeats `work` after each outage, so its caller sees only a delay. It must be safe to repeat. */
export async function persist(work) {
  for (let unexplained = 0; ;) {
    const before = outages;
    try {
      return await work();
    } catch (error) {
      if (!PASSING.includes(error.reason)) throw error;
      await reachable();
      if (outages === before && unexplained++) throw error;
    }
  }
}

const checkIfSeen = () => document.hidden || check();
setInterval(checkIfSeen, POLL_MS);
addEventListener("focus", checkIfSeen);
document.addEventListener("visibilitychange", checkIfSeen);
