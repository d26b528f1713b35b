import type { RunningChild } from "../lifecycle/interfaces.js";
import type { TurnConclusion } from "../model/runner.js";
import { readBranch, sessionFile } from "../runners/pi/transcript.js";
import { slotOf } from "./slot.js";

/** Carries out the handoff that a child's program has scheduled. The child has no slot while it waits. */
export async function concludeChildTurn(
  child: RunningChild,
  folder: string,
  signal: AbortSignal,
): Promise<TurnConclusion> {
  const handoff = slotOf(child).take();
  if (!handoff) return {};
  child.slot.release();
  const branch = () => readBranch(sessionFile(folder));
  const conclusion = await handoff.carryOut({ branch, signal: AbortSignal.any([signal, child.signal]) });
  await child.slot.acquire();
  return conclusion;
}
