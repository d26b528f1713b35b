import { declarePayloads } from "../../platform/declarations/declarations.js";
import { stubPayloads } from "../../platform/declarations/python/stubs.js";
import { codeFrame } from "./code-frame.js";
import { type FabricFlags, fabricOptions, unlessInterrupted, withFabric } from "./options.js";
import { readSource, type SourceFlags, withKernelOf } from "./program-source.js";
import { EXIT, printErr, printJson, printResult } from "./terminal.js";

export async function checkCommand(file: string | undefined, flags: FabricFlags & SourceFlags): Promise<void> {
  const { code = "", payloads, name } = await readSource(file, flags);
  await withFabric(fabricOptions(withKernelOf(file, flags)), async (fabric, signal) => {
    const problems = await unlessInterrupted(fabric.check({ code, payloads }), signal);
    process.exitCode = problems.length > 0 ? EXIT.other : EXIT.completed;
    if (flags.json) printJson({ problems });
    else printErr(problems.map((problem) => codeFrame(problem, code, name)).join("\n\n") || "No problems found.");
  });
}

export function typesCommand(flags: FabricFlags & { payload?: string[] }): Promise<void> {
  const keys = (flags.payload ?? []).map((text) => text.split("=")[0] as string);
  return withFabric(fabricOptions(flags), async (fabric, signal) => {
    const declarations = await unlessInterrupted(fabric.declarations(), signal);
    const declare = fabric.config.executor.kernel === "python" ? stubPayloads : declarePayloads;
    printResult(`${declarations}\n${declare(keys)}`);
  });
}
