import { FabricError } from "../../guest-types/errors.js";
import { formatBytes, KiB, MiB } from "../../guest-types/limits.js";

export const MESH_LIMITS = {
  /** One message, event or value, as JSON. */
  itemBytes: 256 * KiB,
  unreadMessages: 256,
  unreadEvents: 1000,
  subscriptions: 256,
  claims: 10_000,
  topicLogBytes: 64 * MiB,
  /** The length of a chain of messages, each sent after reading the one before, that may still start or prolong a turn. */
  hops: 16,
  /** The turns that messages may start between two inputs of the user's. */
  wakeUps: 50,
  runningWork: 256,
  endedWork: 64,
} as const;

export function smallJson(what: string, value: unknown): string {
  const json = JSON.stringify(value);
  const bytes = Buffer.byteLength(json);
  if (bytes <= MESH_LIMITS.itemBytes) return json;
  const message = `${what} is ${formatBytes(bytes)}; the limit is ${formatBytes(MESH_LIMITS.itemBytes)}.`;
  throw new FabricError("limit_exceeded", message, { hint: "Put the data in a file, and give its path." });
}
