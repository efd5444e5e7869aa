// Choices that have yet to be stored. In this tab, they outlast an outage, a reload and a new start.

import { post } from "./api.js";
import { status } from "./http.js";
import { recall, remember } from "./memory.js";

/** Those `waiting`, and why an earlier load's was `refused`. Each change is an "outbox" event. */
export const outbox = { waiting: recall("choices", status.location) ?? [], refused: undefined };

function change(changes) {
  remember("choices", Object.assign(outbox, changes).waiting, status.location);
  dispatchEvent(new Event("outbox"));
}

/** `id` is the file that it was made on. */
export function enqueue(id, calls) {
  change({ waiting: [...outbox.waiting, { id, calls }], refused: undefined });
  return outbox.waiting.at(-1);
}

export async function deliver(choice) {
  try {
    for (const call of choice.calls) await post("choose", call);
  } finally {
    change({ waiting: outbox.waiting.filter((other) => other !== choice) });
  }
}

async function resume() {
  for (const choice of outbox.waiting) await deliver(choice).catch((refused) => change({ refused }));
}

/** Settles once those of an earlier load have been delivered. */
export const resumed = resume();
