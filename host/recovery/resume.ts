import type { BuiltInProvider } from "../../guest-types/built-in.js";
import { FabricError } from "../../guest-types/errors.js";
import type { ResumeRules } from "../../guest-types/resume-rules.js";
import { startInSlices } from "../../platform/scheduler/time-slices.js";
import type { History } from "../journal/history.js";
import { requirePayloadsFit } from "../model/input.js";
import type { Run } from "../model/run.js";
import { loadChain } from "./recorded-chain.js";
import { Replay } from "./replay.js";
import { Subjects } from "./subjects.js";

export async function loadSubjects(builtIns: readonly BuiltInProvider[]): Promise<Subjects> {
  const rules = new Map<string, ResumeRules>();
  for (const { name, loadResumeRules } of builtIns) if (loadResumeRules) rules.set(name, await loadResumeRules());
  return new Subjects(rules);
}

/** Gives a run the seed and clock of the run that it resumes, and its code and payloads unless it has its own. */
export async function resume(run: Run, history: History, builtIns: readonly BuiltInProvider[]): Promise<Replay> {
  const subjects = await loadSubjects(builtIns);
  await history.refresh();
  const chain = await startInSlices(loadChain(history, run.input.resume as string, subjects));
  const code = run.input.code?.trim() ? run.input.code : chain.start.code;
  if (code === undefined)
    throw new FabricError("resume_failed", `Run ${chain.last.id} was a single call, not a program.`, {
      hint: "Send `code`.",
    });
  // Another language draws other random values from the seed, so its calls might not match the recorded ones.
  const { kernel = "typescript" } = chain.start;
  if (chain.start.code !== undefined && kernel !== run.kernel)
    throw new FabricError(
      "resume_failed",
      `Run ${chain.last.id} is a ${kernel} program, and the kernel is now ${run.kernel}.`,
      {
        hint: `It can be resumed only with executor.kernel set to "${kernel}", or with --kernel ${kernel}.`,
      },
    );
  run.input = { ...run.input, code, payloads: { ...chain.start.payloads, ...run.input.payloads } };
  requirePayloadsFit(run.input);
  run.seed = chain.start.seed;
  run.clock = chain.clock;
  for (const note of await subjects.review([...chain.calls.values()])) run.notes.add(note);
  return new Replay(chain, run, subjects);
}
