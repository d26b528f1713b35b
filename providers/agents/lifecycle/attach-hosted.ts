// Takes over a hosted run whose host has died.
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { POLL_MS, within } from "../../../platform/async.js";
import { tryLock } from "../../../platform/locks/file-lock.js";
import type { Child } from "./child.js";
import type { SharedResources } from "./interfaces.js";
import { type ChildRecord, isAttachable } from "./store.js";

const FIRST_STATE_TIMEOUT_MS = 5000;

/** Resolves once the runner has told the run's state, so that the call which attached does not report an old one. */
function firstState(child: Child): Promise<void> {
  const told = new Promise<void>((resolve) => {
    child.watchers.add(() => (child.hasEnded || child.record.report.sleeping !== undefined) && resolve());
  });
  return within(told, FIRST_STATE_TIMEOUT_MS);
}

/** `start` must save the record. Under the lock, only the first Fabric finds the owner dead, so only one attaches. */
export async function attachOnce(
  id: string,
  { store, services }: SharedResources,
  start: (record: ChildRecord) => Child,
): Promise<void> {
  const file = join(store.pathOf(id), "attach.lock");
  let unlock = tryLock(file);
  for (; !unlock; unlock = tryLock(file)) await delay(POLL_MS);
  let child: Child;
  try {
    const record = await store.read(id);
    if (!record || !isAttachable(record)) return;
    const unknown = { outcome: undefined, error: undefined, sleeping: undefined };
    child = start({
      ...record,
      owner: services.home.owners.self(),
      report: { ...record.report, ...unknown, status: "running" },
      // The service has the task already, so the message of this launch's `ask` is not used.
      unsent: [""],
    });
  } finally {
    unlock();
  }
  await firstState(child);
}
