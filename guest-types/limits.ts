import { FabricError } from "./errors.js";

export const KiB = 1024;
export const MiB = 1024 * KiB;
export const DAY_MS = 86_400_000;
/** The longest delay that a timer takes. Node fires a longer one at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** The limits that no setting changes. The reference page is generated from this table. */
export const LIMITS = {
  codeChars: 256 * KiB,
  syntaxDepth: 400,
  payloads: 10_000,
  nameChars: 1000,
  pathChars: 4096,
  valueBytes: 64 * MiB,
  valueDepth: 1000,
  callsPerRun: 100_000,
  callsInFlight: 1000,
  pendingTimers: 10_000,
  imagesPerRun: 20,
  /** In base64. Model providers refuse larger ones. */
  imageBytes: 5 * MiB,
  editsPerCall: 10_000,
  replacementsPerEdit: 2_000_000,
  treeEntries: 20_000,
  treeBytes: 256 * MiB,
  diffBytes: 2 * MiB,
  diffLines: 50_000,
  /** Linux takes no argument of 128 KiB or more. */
  patternChars: 30_000,
  globChars: 4096,
  globAlternatives: 1000,
  savedOutputBytes: 256 * MiB,
  /** Its text and its base64 together still fit in a value. */
  responseBytes: 25 * MiB,
  logLines: 1000,
  logChars: 100_000,
} as const;

export function requireChars(what: string, text: string, limit: number, hint?: string): void {
  if (text.length > limit)
    throw new FabricError("limit_exceeded", `${what} has ${text.length} characters; the limit is ${limit}.`, { hint });
}

export function formatBytes(bytes: number): string {
  return bytes < MiB ? `${(bytes / KiB).toFixed(1)}KB` : `${(bytes / MiB).toFixed(1)}MB`;
}
