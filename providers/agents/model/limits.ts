import { FabricError } from "../../../guest-types/errors.js";
import { KiB, MiB } from "../../../guest-types/limits.js";

/** docs/agents/agents.md lists these limits. */
export const AGENT_LIMITS = {
  /** The length of a task, message, system prompt or answer: about a million tokens. */
  textChars: 4_000_000,
  waitingMessages: 100,
  schemaChars: 128 * KiB,
  /** The number of objects in a schema. Compiling each one blocks the event loop. */
  schemaParts: 1000,
  /** The length of `tools`, and of `skills`. */
  names: 5000,
  /** The queued or running children of one Fabric, and the steps of one composition. */
  children: 10_000,
  /** A project's actors, the messages that wait for one, and the length of a message or of its instructions. */
  actors: 256,
  actorQueue: 32,
  actorTextChars: 256 * KiB,
  /** The messages among actors that may follow from one of a root's: in a row, and in all. */
  actorHops: 16,
  actorChain: 100,
  /** The length of one line of a child's output or session file, which may hold images. */
  lineChars: 32_000_000,
  /** The JSON by which a hosted run is found again. */
  locatorBytes: 8 * KiB,
  logBytes: 64 * MiB,
  sessionBytes: 256 * MiB,
  /** The size of a definition's or a skill's file. */
  fileBytes: MiB,
  filesInFolder: 2000,
  yamlChars: 128 * KiB,
  yamlTokens: 10_000,
  inheritanceDepth: 32,
} as const;

/** Throws a message such as "`task` has 5,000,000 characters, and the limit is 4,000,000." */
export function requireWithin(what: string, amount: number, unit: string, limit: number, hint?: string): void {
  if (amount <= limit) return;
  const [has, most] = [amount, limit].map((count) => count.toLocaleString("en"));
  throw new FabricError("limit_exceeded", `${what} has ${has} ${unit}, and the limit is ${most}.`, { hint });
}

export function requireShortText(what: string, chars: number): void {
  requireWithin(what, chars, "characters", AGENT_LIMITS.textChars, "Pass a long text in a file.");
}
