// Normalizes a composition into a plan, and validates it before anything is launched.
import type { KeyPath } from "../definitions/yaml-source.js";
import { requireShortText } from "../model/limits.js";
import type { AgentRequest } from "../model/request.js";
import type { Chain, Stage } from "../model/steps.js";

const PLACEHOLDER = /\{([\p{L}_][\p{L}\d_-]*)\}/gu;
const DEFAULT_SYNTHESIS = "Merge these results into one answer.";

export interface PlannedStep {
  request: Partial<AgentRequest>;
  /** The step's path in the arguments or the file. */
  keys: KeyPath;
}

export interface ChainPlan {
  stages: { steps: PlannedStep[]; isGroup: boolean; as?: string }[];
  synthesis?: PlannedStep;
  input?: string;
}

function fieldsOf(stage: Stage | string): Exclude<Stage, string[]> {
  if (typeof stage === "string") return { agent: stage };
  return Array.isArray(stage) ? { agent: stage[0], task: stage[1] } : stage;
}

function synthesisOf(synthesize: Chain["synthesize"]): PlannedStep | undefined {
  if (synthesize === undefined) return undefined;
  return { request: { task: DEFAULT_SYNTHESIS, ...fieldsOf(synthesize) }, keys: ["synthesize"] };
}

export function stepsOf({ stages, synthesis }: ChainPlan): PlannedStep[] {
  return [...stages.flatMap(({ steps }) => steps), ...(synthesis ? [synthesis] : [])];
}

export function planChain(
  { steps, input, synthesize }: Chain,
  errorAt: (keys: KeyPath, problem: string) => Error,
): ChainPlan {
  const stages = steps.map((stage, at) => {
    const keys = ["steps", at];
    const { parallel, as, ...request } = fieldsOf(stage);
    const [misplaced] = parallel ? Object.keys(request) : [];
    if (misplaced) throw errorAt([...keys, misplaced], "belongs in one of the group's steps");
    const group = parallel?.map((step, index) => ({ request: fieldsOf(step), keys: [...keys, "parallel", index] }));
    return { steps: group ?? [{ request, keys }], isGroup: group !== undefined, as };
  });
  const plan = { stages, synthesis: synthesisOf(synthesize), input };

  /** The placeholders that have no value yet, each with the reason. */
  const missing = new Map<string, string>();
  if (input === undefined) for (const name of ["input", "previous"]) missing.set(name, "`input` is not given");
  for (const [at, { as }] of stages.entries()) {
    if (as === undefined) continue;
    if (as === "input" || as === "previous" || missing.has(as)) throw errorAt(["steps", at, "as"], `"${as}" is taken`);
    missing.set(as, "that step has not run by then");
  }
  for (const { steps, as = "" } of [...stages, { steps: plan.synthesis ? [plan.synthesis] : [], as: "" }]) {
    for (const { request, keys } of steps) {
      if (!request.task?.trim() && missing.has("previous")) throw errorAt([...keys, "task"], "is required");
      for (const [, name = ""] of (request.task ?? "").matchAll(PLACEHOLDER))
        if (missing.has(name)) throw errorAt([...keys, "task"], `uses {${name}}, but ${missing.get(name)}`);
    }
    missing.delete(as);
    missing.delete("previous");
  }
  return plan;
}

/** Parallel tasks have no earlier output, so their placeholders are not checked: unknown ones stay as text. */
export function planGroup({ steps: tasks, input, synthesize }: Chain): ChainPlan {
  const steps = tasks.map((task, at) => ({ request: fieldsOf(task), keys: ["tasks", at] }));
  return { stages: [{ steps, isGroup: true }], synthesis: synthesisOf(synthesize), input };
}

/** Fills placeholders in one pass, so values stay text. If none but `ignoredName` is filled, appends `fallback`. */
export function fillTemplate(
  task: string,
  values: ReadonlyMap<string, string>,
  fallback = "",
  ignoredName?: string,
): string {
  let isFilled = false;
  let chars = 0;
  const filled = task.replace(PLACEHOLDER, (whole, name: string) => {
    isFilled ||= values.has(name) && name !== ignoredName;
    const text = values.get(name) ?? whole;
    chars += text.length;
    requireShortText("What is put into the task", chars);
    return text;
  });
  if (!isFilled) requireShortText("What is put into the task", chars + fallback.length);
  return isFilled ? filled : [filled, fallback].filter(Boolean).join("\n\n");
}
