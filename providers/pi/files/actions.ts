import type { Stats } from "node:fs";
import { Type } from "@sinclair/typebox";
import type { PreviewContext, Workspace } from "../../../guest-types/action.js";
import { type BuiltInContext, defineBuiltInAction } from "../../../guest-types/built-in.js";
import { FabricError } from "../../../guest-types/errors.js";
import { Choice, Fields, Flag } from "../../../guest-types/fields.js";
import type { Wording } from "../../../guest-types/kernels.js";
import { fileResource } from "../../../guest-types/resources.js";
import { onFirstUse } from "../../../platform/async.js";
import { inBoth } from "../../../platform/declarations/wording.js";
import { hasPendingWork, queueTreeWork, symlinkChangedError } from "../../../platform/fs/file-queue.js";
import { fileTypeOf, lstatIfExists } from "../../../platform/fs/stats.js";
import { specialFileError } from "../../../platform/fs/tree/scan.js";
import { Envelope } from "../envelope.js";
import { PathField } from "../paths.js";
import type { Inspect } from "./change-tree.js";
import { treeFootprint } from "./footprint.js";
import { endsInSlash, locate, rootsOf, statPath, type TreeRequest } from "./locations.js";

const loadChangeTree = onFirstUse(() => import("./change-tree.js"));

const aliasesOf = (stems: string[]): string[] =>
  stems.flatMap((stem) => ["", "Path", "File", "Dir", "Name"].map((ending) => stem + ending));

const Transfer = Fields({
  from: Type.String({
    description: "A file, folder or symlink.",
    "x-aliases": [...aliasesOf(["from", "source", "src", "old"]), "path", "file"],
  }),
  to: Type.String({
    description: "Its whole new path, or with a final slash the folder to put it in.",
    "x-aliases": aliasesOf(["to", "destination", "dest", "dst", "target", "new"]),
  }),
  overwrite: Flag("Replace what is at the target.", ["replace"]),
});

/** Advice for a program that calls these actions by the names that other APIs use. */
export const FILE_ADVICE: [names: RegExp, advice: string | Wording][] = [
  [/^(?:mv$|rename|move.)/, "Use pi.move(from, to)."],
  [/^(?:cp|copy.)/, "Use pi.copy(from, to)."],
  [/^(?:rm|del|unlink|remove.)/, inBoth("Use pi.remove(path), with { recursive: true } for a folder.")],
  [/^(?:mk|make|create|ensure)_?(?:dir|folder)/i, "pi.write, pi.move and pi.copy create the folders that they need."],
  [/^(?:access|(?:file|path)Exists)$/, "Use pi.exists(path)."],
  [/^(?:lstat|isFile|isDir(?:ectory)?)$/, "Use pi.stat(path)."],
];

/** Stats a path after the queued changes to it have finished. */
function statQueued(path: string, context: BuiltInContext): Promise<Stats | undefined> {
  const location = statPath(path, context);
  const stat = async (): Promise<Stats | undefined> => {
    const stats = path === "" ? undefined : lstatIfExists(location);
    if (!stats && path !== "") context.seen.noteAbsent(location);
    return endsInSlash(path) && !stats?.isDirectory() ? undefined : stats;
  };
  if (!hasPendingWork(location)) return stat();
  return queueTreeWork([location], () => {
    if (statPath(path, context) !== location) throw symlinkChangedError(path);
    return stat();
  });
}

const readsMetadata = {
  risk: "read",
  positional: ["path"],
  input: Fields({ path: PathField("A file, folder or symlink.") }),
  countsAs: ["read"],
  hasRealPaths: true,
  footprint: ({ path }: { path: string }, workspace: Workspace) => ({
    reads: [fileResource(statPath(path, workspace))],
    metadataOnly: true,
  }),
} as const;

/** Makes the check for one call's planned change. The Pi extension runs Pi's hooks in it. */
export type Inspector = (request: TreeRequest, context: BuiltInContext) => Inspect;

function changingAction<Args>(toRequest: (args: Args) => TreeRequest, inspector: Inspector | undefined) {
  return {
    risk: "write",
    output: Envelope(Type.Null()),
    undoable: true,
    hasRealPaths: true,
    footprint: (args: Args, workspace: Workspace) => treeFootprint(toRequest(args), workspace),
    preview: async (args: Args, context: PreviewContext) =>
      (await loadChangeTree()).previewTree(toRequest(args), context),
    run(args: Args, context: BuiltInContext) {
      const request = toRequest(args);
      const locations = locate(request, context);
      return queueTreeWork(rootsOf(locations), async () =>
        (await loadChangeTree()).changeTree(request, locations, context, inspector?.(request, context)),
      );
    },
  } as const;
}

export function fileActions(inspector?: Inspector) {
  const transfer = (kind: "move" | "copy", description: string) =>
    defineBuiltInAction({
      ...changingAction((args: typeof Transfer.static) => ({ kind, ...args }), inspector),
      description,
      positional: ["from", "to"],
      input: Transfer,
      countsAs: ["read", "write"],
    });
  return {
    exists: defineBuiltInAction({
      ...readsMetadata,
      description: "Tell whether a file, folder or symlink is at a path.",
      output: Type.Boolean(),
      run: async ({ path }, context) => (await statQueued(path, context)) !== undefined,
    }),
    stat: defineBuiltInAction({
      ...readsMetadata,
      description: "Give the type, size in bytes and time of change of a path. A symlink is not followed.",
      output: Fields({ type: Choice(["file", "directory", "symlink"]), size: Type.Integer(), mtimeMs: Type.Number() }),
      async run({ path }, context) {
        const stats = await statQueued(path, context);
        if (!stats)
          throw new FabricError("ENOENT", `Path not found: ${path}.`, { hint: "pi.exists tests for a path." });
        const type = fileTypeOf(stats);
        if (!type) throw specialFileError(path, stats);
        return { type, size: stats.size, mtimeMs: stats.mtimeMs };
      },
    }),
    move: transfer("move", "Move or rename a file, folder or symlink, creating the folders above its new path."),
    copy: transfer("copy", "Copy a file, folder or symlink, creating the folders above its new path."),
    remove: defineBuiltInAction({
      ...changingAction(
        ({ path, recursive }: { path: string; recursive?: boolean }) => ({ kind: "remove", from: path, recursive }),
        inspector,
      ),
      description: "Delete a file, folder or symlink.",
      positional: ["path"],
      input: Fields({
        path: PathField("A file, folder or symlink."),
        recursive: Flag("Needed for a folder.", ["recurse"]),
      }),
      countsAs: ["write"],
    }),
  };
}
