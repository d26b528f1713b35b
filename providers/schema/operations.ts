// A commit's changes. Each is a `pi.*` call, so that approvals, claims, encodings and the journal hold.
import type { BuiltInContext } from "../../guest-types/built-in.js";
import { FabricError } from "../../guest-types/errors.js";
import { formatBytes } from "../../guest-types/limits.js";
import { tryLstat } from "../../platform/fs/stats.js";
import type { SchemaDependencies } from "./dependencies.js";
import { contentOf, locate, sha256Of } from "./files.js";
import type { Operation } from "./schemas.js";

const REFS = { write: "pi.write", edit: "pi.edit", delete: "pi.remove" } as const;

/** Each file's bytes before the commit, by its absolute path. */
export type Originals = Map<string, Buffer | undefined>;

export function requireAction({ offers }: SchemaDependencies, ref: string, changesFiles = false): void {
  const action = offers(ref);
  if (action && (action.isUndoable || !changesFiles)) return;
  throw new FabricError("unsupported", `A transaction needs Fabric's own ${ref}, which is not available here.`, {
    hint: "A core tool is switched off, or another extension overrides it. Tell the user.",
  });
}

/** Gives the absolute paths that the operations change, or throws if they cannot be committed. */
export function validPaths(operations: Operation[], services: SchemaDependencies, context: BuiltInContext): string[] {
  const { maxFiles, maxBytes } = services.settings;
  const paths = [...new Set(operations.map(({ path }) => locate(path, context)))];
  const tooLarge = (amount: string, limit: string): FabricError =>
    new FabricError("limit_exceeded", `The commit ${amount}; ${limit}.`, { hint: "Make several smaller commits." });
  if (paths.length > maxFiles) throw tooLarge(`changes ${paths.length} files`, `schema.maxFiles is ${maxFiles}`);
  const texts = operations.map((one) => (one.kind === "write" ? one.content : one.kind === "edit" ? one.newText : ""));
  const sizes = {
    writes: texts.reduce((sum, text) => sum + Buffer.byteLength(text), 0),
    replaces: paths.reduce((sum, path) => sum + (tryLstat(path)?.size ?? 0), 0),
  };
  for (const [verb, bytes] of Object.entries(sizes))
    if (bytes > maxBytes)
      throw tooLarge(`${verb} ${formatBytes(bytes)}`, `schema.maxBytes is ${formatBytes(maxBytes)}`);
  for (const { kind } of operations) requireAction(services, REFS[kind], true);
  return paths;
}

/** From then on, the guard on stale reads refuses a change to a file that someone else has changed. */
export async function noteSeen(originals: Originals, { seen }: BuiltInContext): Promise<void> {
  for (const [path, bytes] of originals) bytes ? await seen.beginRead(path)({ bytes }) : seen.noteAbsent(path);
}

function expectedHash(operation: Operation): string | undefined {
  if (operation.kind !== "write") return operation.expectedSha256;
  return "sha256" in operation.expected ? operation.expected.sha256 : undefined;
}

/** Rejects unless each file is as its operations expect, and as the caller last read it. */
export async function readExpected(operations: Operation[], context: BuiltInContext): Promise<Originals> {
  const originals: Originals = new Map();
  const hashes = new Map<string, string | undefined>();
  for (const operation of operations) {
    const path = locate(operation.path, context);
    if (!originals.has(path)) {
      const bytes = await contentOf(operation.path, context);
      await context.seen.requireFresh(path);
      originals.set(path, bytes);
      hashes.set(path, bytes && sha256Of(bytes));
    }
    const [found, expected] = [hashes.get(path), expectedHash(operation)];
    if (found === expected) continue;
    const fault = !found ? "does not exist" : expected ? "does not have the expected hash" : "exists already";
    throw new FabricError("file_changed", `${operation.path} ${fault}.`);
  }
  await noteSeen(originals, context);
  return originals;
}

export async function apply(operations: Operation[], context: BuiltInContext): Promise<void> {
  for (const one of operations) {
    const path = locate(one.path, context);
    const edits = one.kind === "edit" && { edits: [{ oldText: one.oldText, newText: one.newText }] };
    await context.call(REFS[one.kind], { path, ...edits, ...(one.kind === "write" && { content: one.content }) });
  }
}
