// The helpers that take functions or logs, which cannot leave a TypeScript guest. The host only describes them.
import { type BuiltInAction, defineBuiltInAction } from "../../guest-types/built-in.js";
import { FabricError } from "../../guest-types/errors.js";
import { LOCAL } from "./display.js";

const LIMIT = "concurrency?: number | { concurrency?: number }";
/** The results of a longer pipeline are untyped. */
const TYPED_STAGES = 4;

function pipelineSignature(stageCount: number): string {
  const results = Array.from({ length: stageCount }, (_, at) => `R${at + 1}`);
  const stages = results.map(
    (result, at) => `stage${at + 1}: (value: ${at ? `Awaited<R${at}>` : "T"}, item: T, index: number) => ${result}`,
  );
  return `pipeline<T, ${results.join(", ")}>(items: Iterable<T>, ${stages.join(", ")}): Promise<Awaited<R${stageCount}>[]>`;
}

function guestOnly(adapter: "parallel" | "pipeline" | "log", description: string, members: string[]): BuiltInAction {
  return defineBuiltInAction({
    ...LOCAL,
    description,
    helper: { adapter, isGlobal: true, declare: () => members },
    input: true,
    run() {
      throw new FabricError("unsupported", `workflow.${adapter} cannot be called by ref.`, {
        hint: `Write workflow.${adapter}(…) in a TypeScript program.`,
      });
    },
  });
}

export const GUEST_ONLY_ACTIONS: Record<string, BuiltInAction> = {
  parallel: guestOnly(
    "parallel",
    "parallel(items, (item, index) => …, concurrency?) or parallel([() => …, …], concurrency?) runs them side by side, and gives the results in order. It takes functions, not promises.",
    [
      `parallel<T, R>(items: Iterable<T>, mapper: (item: T, index: number) => R, ${LIMIT}): Promise<Awaited<R>[]>`,
      `parallel<F extends readonly (() => unknown)[] | []>(functions: F, ${LIMIT}): Promise<{ -readonly [K in keyof F]: F[K] extends () => infer R ? Awaited<R> : any }>`,
      "parallel(items: any, mapper?: any, concurrency?: any): Promise<any[]>",
    ],
  ),
  pipeline: guestOnly(
    "pipeline",
    "pipeline(items, (value, item, index) => …, …) takes each item through the stages without waiting for other items, and gives the last results in order.",
    [
      ...Array.from({ length: TYPED_STAGES }, (_, at) => pipelineSignature(at + 1)),
      "pipeline<T>(items: Iterable<T>, ...stages: ((value: any, item: T, index: number) => unknown)[]): Promise<any[]>",
    ],
  ),
  log: {
    ...guestOnly("log", "log(...values) is console.log.", ["log(...values: unknown[]): void"]),
    pythonDescription: "log(*values) is print.",
  },
};
