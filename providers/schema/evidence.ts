import type { BuiltInContext } from "../../guest-types/built-in.js";
import { errorCode, errorMessage, FabricError } from "../../guest-types/errors.js";
import { runCheck } from "../../platform/process/run-check.js";
import { suggestName } from "../../platform/values/nearest-name.js";
import { shellWord } from "../../platform/values/shell-word.js";
import { containsText, contentOf, locate, sha256Of } from "./files.js";
import type { Evidence, EvidenceResult } from "./schemas.js";
import type { SchemaSettings } from "./settings.js";

type Finding = Omit<EvidenceResult, "evidence">;

const quoted = (word: string): string => (/^[\w./:@%+,-]+$/.test(word) ? word : shellWord(word));

function trustedCommand(name: string, { trustedCommands }: SchemaSettings): SchemaSettings["trustedCommands"][string] {
  const found = Object.hasOwn(trustedCommands, name) && trustedCommands[name];
  if (found) return found;
  const names = Object.keys(trustedCommands);
  throw new FabricError("invalid_arguments", `No trusted command is named ${JSON.stringify(name)}.`, {
    hint:
      names.length > 0
        ? suggestName(name, names, "The trusted commands are")
        : "Use evidence about files. Only the user can add a command, under schema.trustedCommands in a trusted config.",
  });
}

export function requireValid(list: Evidence[], settings: SchemaSettings, context: BuiltInContext): void {
  for (const one of list) "path" in one ? locate(one.path, context) : trustedCommand(one.name, settings);
}

/** The words are written into the command line, so that rules on `pi.bash` and whoever approves see them. */
async function checkCommand(name: string, settings: SchemaSettings, context: BuiltInContext): Promise<Finding> {
  const { command, args = [], shell, timeoutMs } = trustedCommand(name, settings);
  const line = [shell ? command : quoted(command), ...args.map(quoted)].join(" ");
  const { passed, output, exitCode, error } = await runCheck(line, timeoutMs, context);
  if (exitCode === null) return { status: "error", detail: `${name} failed. ${error ?? ""}`.trim(), output };
  return {
    status: passed ? "confirmed" : "nonconfirmed",
    detail: `${name} exited with ${exitCode}.`,
    exitCode,
    output,
  };
}

async function checkFile(evidence: Extract<Evidence, { path: string }>, context: BuiltInContext): Promise<Finding> {
  const finding = (holds: boolean, fact: string): Finding => ({
    status: holds ? "confirmed" : "nonconfirmed",
    detail: `${evidence.path} ${fact}.`,
  });
  const bytes = await contentOf(evidence.path, context);
  if (!bytes) return finding(evidence.kind === "file_absent", "does not exist");
  const observedSha256 = sha256Of(bytes);
  if (evidence.kind === "file_contains") {
    const holds = containsText(bytes, evidence.literal);
    return { ...finding(holds, holds ? "contains the text" : "does not contain the text"), observedSha256 };
  }
  if (evidence.kind !== "file_sha256") return { ...finding(evidence.kind === "file_exists", "exists"), observedSha256 };
  const holds = evidence.sha256 === observedSha256;
  return { ...finding(holds, holds ? "has that hash" : "has another hash"), observedSha256 };
}

/** Checks each piece in order. A denial or a cancellation says nothing of the evidence, so it rejects. */
export async function checkEvidence(
  list: Evidence[],
  settings: SchemaSettings,
  context: BuiltInContext,
): Promise<EvidenceResult[]> {
  const results: EvidenceResult[] = [];
  for (const evidence of list) {
    const checking = "path" in evidence ? checkFile(evidence, context) : checkCommand(evidence.name, settings, context);
    const finding = await checking.catch((error): Finding => {
      if (["denied", "cancelled"].includes(errorCode(error))) throw error;
      return { status: "error", detail: errorMessage(error) };
    });
    results.push({ evidence, ...finding });
  }
  return results;
}

/** What the pieces that do not hold have found, or "" if all hold. */
export function faultsOf(results: EvidenceResult[]): string {
  const faults = results.filter(({ status }) => status !== "confirmed").map(({ detail }) => detail);
  return faults.slice(0, 10).join(" ");
}
