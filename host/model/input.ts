import { type Static, Type } from "@sinclair/typebox";
import { FabricError } from "../../guest-types/errors.js";
import { Fields } from "../../guest-types/fields.js";
import { isRecord } from "../../guest-types/json-schema.js";
import { LIMITS, MAX_TIMER_MS, MiB, requireChars } from "../../guest-types/limits.js";
import { conform, describeViolations } from "../../platform/schema/validate.js";
import type { Config } from "../config/schema.js";
import type { TimeLimits } from "./deadline.js";

/** The input of `fabric_exec` and of `fabric.exec`. */
export const ExecInputSchema = Fields({
  code: Type.Optional(Type.String({ description: "The body of an async TypeScript function." })),
  payloads: Type.Optional(
    Type.Unsafe<Record<string, string>>({
      type: "object",
      additionalProperties: { type: "string" },
      "x-aliases": ["strings"],
    }),
  ),
  timeoutMs: Type.Optional(Type.Integer({ minimum: 1, maximum: MAX_TIMER_MS })),
  background: Type.Optional(Type.Boolean({ description: "Return now; the result comes later." })),
  resume: Type.Optional(
    Type.String({
      description:
        "A failed run's id. Send the whole program, corrected: its finished calls are replayed, not repeated.",
    }),
  ),
  agentBudget: Type.Optional(Type.Integer({ minimum: 0, description: "The most child agents." })),
  tokenBudget: Type.Optional(Type.Integer({ minimum: 1 })),
});

export type ExecInput = Static<typeof ExecInputSchema>;

function invalid(message: string, hint?: string): FabricError {
  return new FabricError("invalid_input", message, { hint });
}

export function parseInput(raw: unknown): ExecInput {
  if (!isRecord(raw)) throw invalid("The input must be an object with `code`.");
  const given = Object.fromEntries(Object.entries(raw).filter(([, value]) => value !== undefined));
  if (Array.isArray(given.code) && given.code.every((line) => typeof line === "string"))
    given.code = given.code.join("\n");
  // Models that must fill every field send an empty text for none.
  if (given.resume === "") delete given.resume;
  const { value, violations } = conform(ExecInputSchema, given);
  if (violations) throw invalid(`Invalid input: ${describeViolations(violations)}.`);
  const input = value as ExecInput;
  const { code = "" } = input;
  if (code.trim() === "" && input.resume === undefined)
    throw invalid("`code` is missing or empty.", "Send the program in it.");
  requireChars("The code", code, LIMITS.codeChars, "Pass large texts in `payloads`.");
  requirePayloadsFit(input);
  return input;
}

export function requirePayloadsFit({ payloads = {} }: ExecInput): void {
  const names = Object.keys(payloads);
  if (names.length > LIMITS.payloads) {
    const message = `There are ${names.length} payloads; the limit is ${LIMITS.payloads}.`;
    throw new FabricError("limit_exceeded", message, { hint: "Pass them as one, in JSON." });
  }
  for (const name of names) requireChars("A payload's name", name, LIMITS.nameChars);
  if (payloadChars(payloads) <= LIMITS.valueBytes) return;
  const message = `The payloads are larger than the limit of ${LIMITS.valueBytes / MiB} MiB.`;
  throw new FabricError("limit_exceeded", message, { hint: "Put the data in files." });
}

export function payloadChars(payloads: Record<string, string>): number {
  return Object.entries(payloads).reduce((sum, [key, text]) => sum + key.length + text.length, 0);
}

/** How advice tells its reader to set a field of the input: a model sends the field, and a person types a flag. */
export interface InputAdvice {
  background: string;
  resume(runId: string): string;
}

export const TOOL_ADVICE: InputAdvice = {
  background: "pass `background: true`",
  resume: (runId) => `send the program with resume: "${runId}"`,
};

/** A program's deadline, and the most that its calls' own timeouts can stretch it to. */
export function timeLimits(
  { timeoutMs, background }: ExecInput,
  { executor, agents }: Config,
  advice: InputAdvice,
): TimeLimits {
  if (background) return { timeoutMs: timeoutMs ?? agents.timeoutMs, ceilingMs: Number.POSITIVE_INFINITY };
  if (timeoutMs !== undefined && timeoutMs > executor.maxTimeoutMs) {
    throw invalid(
      `timeoutMs is ${timeoutMs}; the limit is ${executor.maxTimeoutMs} (executor.maxTimeoutMs).`,
      `For longer work, ${advice.background}.`,
    );
  }
  return { timeoutMs: timeoutMs ?? executor.timeoutMs, ceilingMs: executor.maxTimeoutMs };
}
