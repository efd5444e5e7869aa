// Says that the database is out of reach, or still getting ready.

import { database } from "./connection.js";
import { byId } from "./dom.js";
import { status } from "./http.js";
import { adviceFor } from "./states.js";

const FINAL = ["offline", "restarted", "unauthenticated"]; // the cure is a new start, with a new address
const GRACE_MS = 1500; // kernels that are already compiled load in a moment

function say(node, words) {
  if (node.textContent !== words) node.textContent = words; // or it would be read aloud again
}

addEventListener("heard", () => {
  const { trouble } = database;
  byId("preparing").hidden = !status.preparing || Boolean(trouble) || performance.now() < GRACE_MS;
  byId("outage").hidden = !trouble;
  if (!trouble) return;
  const outlook = FINAL.includes(trouble.reason) ? "" : " The page carries on by itself when it is back.";
  say(byId("outage-cause"), trouble.message);
  say(byId("outage-advice"), adviceFor(trouble) + outlook);
});
