import { FabricError } from "../../guest-types/errors.js";
import { paced } from "../../platform/scheduler/pace.js";
import type { History } from "../journal/history.js";
import { requirePayloadsFit } from "../model/input.js";
import type { Run } from "../model/run.js";
import { loadChain } from "./recorded-chain.js";
import { Replay } from "./replay.js";

/** Gives a run the seed and clock of the one that it resumes, and that one's code and payloads where it brings none. */
export async function resume(run: Run, history: History): Promise<Replay> {
  await history.refresh();
  const past = await paced(loadChain(history, run.input.resume as string));
  const code = run.input.code?.trim() ? run.input.code : past.start.code;
  if (code === undefined)
    throw new FabricError("resume_failed", `Run ${past.last.id} was a single call, not a program.`, {
      hint: "Send `code`.",
    });
  run.input = { ...run.input, code, payloads: { ...past.start.payloads, ...run.input.payloads } };
  requirePayloadsFit(run.input);
  run.seed = past.start.seed;
  run.clock = past.clock;
  const replay = new Replay(past, run);
  await paced(replay.children.review(past, run));
  return replay;
}
