import { FabricError } from "../../../guest-types/errors.js";
import { KiB, MiB } from "../../../guest-types/limits.js";

/** docs/agents.md states these. */
export const AGENT_LIMITS = {
  /** A task, a message, a system prompt or an answer. About a million tokens. */
  textChars: 4_000_000,
  waitingMessages: 100,
  schemaChars: 128 * KiB,
  /** The objects in a schema. The validator's compiler holds the thread for each. */
  schemaParts: 1000,
  /** In `tools`, and in `skills`. */
  names: 5000,
  /** Queued or running, in one Fabric. Also the steps of one composition. */
  children: 10_000,
  /** One line of a child's output or of a session file, which may hold images. */
  lineChars: 32_000_000,
  logBytes: 64 * MiB,
  sessionBytes: 256 * MiB,
  /** A definition or a skill. */
  fileBytes: MiB,
  filesInFolder: 2000,
  yamlChars: 128 * KiB,
  yamlTokens: 10_000,
  inheritanceDepth: 32,
} as const;

/** As in "`task` has 5,000,000 characters, and the limit is 4,000,000." */
export function requireWithin(what: string, amount: number, unit: string, limit: number, hint?: string): void {
  if (amount <= limit) return;
  const [has, most] = [amount, limit].map((count) => count.toLocaleString("en"));
  throw new FabricError("limit_exceeded", `${what} has ${has} ${unit}, and the limit is ${most}.`, { hint });
}

export function requireShortText(what: string, chars: number): void {
  requireWithin(what, chars, "characters", AGENT_LIMITS.textChars, "Pass a long text in a file.");
}
