// Takes a program from its input to its launch: resume, check, record, launch.
import { getRandomValues } from "node:crypto";
import type { BuiltInProvider } from "../../guest-types/built-in.js";
import type { Language, Prepared } from "../../kernel/language.js";
import { copyOf } from "../../platform/scheduler/large-value.js";
import type { Config } from "../config/schema.js";
import type { Gate } from "../gate/gate.js";
import type { History } from "../journal/history.js";
import { Deadline, type TimeLimits } from "../model/deadline.js";
import { type ExecInput, parseInput, timeLimits } from "../model/input.js";
import type { Ending } from "../model/outcome.js";
import type { Replayer } from "../model/ports.js";
import type { Run } from "../model/run.js";
import type { Registry } from "../registry/registry.js";
import { launch } from "./launch.js";
import { surfaceFor } from "./surface.js";

export interface RunDependencies {
  config: Config;
  registry: Registry;
  gate: Gate;
  history: History;
  /** The built-in providers, before `adapt` has replaced any. */
  builtIns(): readonly BuiltInProvider[];
}

/** Gives the program, or else the ending that rejects it. It has no effect yet. Without a `run`, it is only checked. */
export async function checkProgram(
  { registry, config }: RunDependencies,
  language: Language,
  { code = "", payloads = {}, tokenBudget }: ExecInput,
  run?: Run,
): Promise<Prepared | Ending> {
  const { surface, namespaces } = await surfaceFor(
    code,
    registry,
    config.executor.runtime,
    run?.kernel ?? config.executor.kernel,
  );
  const inputs = { namespaces, payloads, tokenBudget, seed: run?.seed ?? [], clock: [...(run?.clock ?? [])] };
  const onEnd = run && ((release: () => void): void => (run.ending ? release() : run.onEnd(release)));
  const result = await language.prepare({ code, surface, inputs }, onEnd);
  if ("start" in result) return result;
  const problems = result.problems.map((problem) => ({ code: result.code, ...problem }));
  return { status: "rejected", error: problems[0], problems };
}

function setDeadline(run: Run, limits: TimeLimits, spentMs = 0): void {
  run.deadline?.stop();
  const expire = (limitMs: number): void => {
    const message = `The program did not finish in ${limitMs} ms.`;
    run.end({ status: "timed_out", error: { code: "timed_out", message } });
  };
  run.deadline = new Deadline(limits, expire, spentMs);
}

/** A run that others depend on is in the journal before it starts. That also claims the run which it resumes. */
async function record(run: Run, replay: Replayer | undefined): Promise<void> {
  run.replay = replay;
  run.recorder.begin();
  try {
    if (replay || run.input.background) await run.recorder.flush();
  } catch (error) {
    run.replay = undefined;
    throw error;
  }
}

/**
 * Starts a program. The run may end during any await, and then the remaining steps are skipped. If `submit` sends a
 * background run to another machine, it ends here with the status `running`.
 */
export async function start(
  run: Run,
  raw: unknown,
  dependencies: RunDependencies,
  language: Language,
  submit?: (timeoutMs: number) => Promise<boolean>,
): Promise<void> {
  const { config, gate, history, builtIns } = dependencies;
  if (run.ending) return;
  // This comes first, so that on a cold start it warms up while this thread loads the rest.
  language.warm();
  run.input = copyOf(parseInput(raw));
  run.tokens.budget = run.input.tokenBudget ?? Number.POSITIVE_INFINITY;
  const limits = timeLimits(run.input, config, run.advice);
  const replay =
    run.input.resume === undefined
      ? undefined
      : await (await import("../recovery/resume.js")).resume(run, history, builtIns());
  // Math.random reveals its four words of the seed, so crypto.getRandomValues gets four of its own.
  if (!replay && !run.attempt) run.seed = [...getRandomValues(new Int32Array(8))];
  if (run.ending) return;

  // The check has a deadline of its own. This one is for providers that are slow to list their actions.
  const allowanceMs = limits.timeoutMs + 2 * config.executor.checkTimeoutMs;
  setDeadline(run, { timeoutMs: allowanceMs, ceilingMs: allowanceMs });
  const checked = await checkProgram(dependencies, language, run.input, run);
  if ("status" in checked) return run.end(checked);
  if (run.ending) return;

  if (submit && run.input.background) {
    // Each request to the server has a deadline of its own, and many may be queued.
    run.deadline?.stop();
    if (await submit(limits.timeoutMs)) run.end({ status: "running" });
    if (run.ending) return;
  }
  await record(run, replay);
  if (run.ending) return;
  setDeadline(run, limits, run.attempt?.takeover.spentMs);
  launch(run, checked, gate);
  run.emit({ type: "run_started", runId: run.id });
}
