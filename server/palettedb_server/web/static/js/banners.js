// Says that the database is out of reach, is still getting ready, or keeps no thumbnails.

import { database } from "./connection.js";
import { byId, counted } from "./dom.js";
import { status } from "./http.js";
import { outbox } from "./outbox.js";
import { adviceFor, notStored } from "./states.js";

const FINAL = ["offline", "restarted", "unauthenticated"]; // the cure is a new start, with a new address
const GRACE_MS = 1500; // kernels that are already compiled load in a moment

function say(node, words) {
  if (node.textContent !== words) node.textContent = words; // or it would be read aloud again
}

function showChoices() {
  const { waiting, refused } = outbox;
  const count = counted(waiting.length, "choice is", "choices are");
  say(byId("outage-choices"), waiting.length ? `${count} waiting to be stored. Keep this tab open.` : "");
  byId("refused").hidden = !refused;
  if (refused) say(byId("refused"), `A choice was waiting. ${notStored(refused)}`);
}

// An open dialog would cover it.
const moveOutage = () => (document.querySelector("dialog[open]") ?? document.body).append(byId("outage"));

addEventListener("toggle", moveOutage, { capture: true });
addEventListener("outbox", showChoices);
addEventListener("heard", () => {
  const { trouble, info } = database;
  showChoices();
  byId("no-thumbnails").hidden = info?.thumbnails !== false;
  byId("preparing").hidden = !status.preparing || Boolean(trouble) || performance.now() < GRACE_MS;
  byId("outage").hidden = !trouble;
  if (!trouble) return;
  const outlook = FINAL.includes(trouble.reason) ? "" : " The page carries on by itself when it is back.";
  say(byId("outage-cause"), trouble.message);
  say(byId("outage-advice"), adviceFor(trouble) + outlook);
});
