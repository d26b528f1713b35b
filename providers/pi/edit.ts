import { Type } from "@sinclair/typebox";
import type { Workspace } from "../../guest-types/action.js";
import { type BuiltInContext, defineBuiltInAction } from "../../guest-types/built-in.js";
import { FabricError } from "../../guest-types/errors.js";
import { Fields, Flag } from "../../guest-types/fields.js";
import { LIMITS } from "../../guest-types/limits.js";
import { onFirstUse } from "../../platform/async.js";
import { changeFile, currentFile } from "../../platform/fs/change-file.js";
import { absolutePath, realPathOf } from "../../platform/fs/paths.js";
import { inSlices } from "../../platform/scheduler/time-slices.js";
import { Envelope } from "./envelope.js";
import { missingPathHint } from "./missing-path.js";
import { PathField, readsFile } from "./paths.js";
import { EncodingField, encodingReadAs, readingCodec } from "./text/encoding.js";

const aliasesOf = (stem: string): string[] => ["", "String", "Str", "Content", "Value"].map((ending) => stem + ending);

const EditInput = Fields({
  path: PathField("The file."),
  edits: Type.Array(
    Fields({
      oldText: Type.String({
        description: "Must occur once, unless `all`.",
        "x-aliases": [...aliasesOf("old"), "from", "search", "find"],
      }),
      newText: Type.String({ "x-aliases": [...aliasesOf("new"), "to", "replacement", "replace"] }),
      all: Flag("Replace every occurrence.", ["replaceAll"]),
    }),
    { minItems: 1, description: "Each is matched against the file as it was.", "x-inline": true },
  ),
  all: Flag("Replace every occurrence, for each edit.", ["replaceAll"]),
  encoding: EncodingField,
});

const loadEditFile = onFirstUse(() => import("./edits/edit-file.js"));

async function plan(
  { path, edits, all, encoding }: typeof EditInput.static,
  before: Buffer | undefined,
  context: Workspace & Partial<BuiltInContext>,
) {
  if (!before) {
    const hint = missingPathHint(absolutePath(path, context), context);
    throw new FabricError("ENOENT", `Could not edit file: ${path}. Error code: ENOENT.`, { hint });
  }
  if (edits.length > LIMITS.editsPerCall) {
    const message = `The call has ${edits.length} edits; the limit is ${LIMITS.editsPerCall.toLocaleString("en")}.`;
    throw new FabricError("limit_exceeded", message, { hint: "Make them in several calls." });
  }
  const { remembered = [], signal } = context;
  const label = encoding ?? encodingReadAs(realPathOf(path, context), remembered);
  const [{ editFile }, codec] = await Promise.all([loadEditFile(), readingCodec(before, label)]);
  const request = { path, edits: all ? edits.map((edit) => ({ ...edit, all })) : edits, remembered };
  return inSlices(editFile(before, label !== undefined || codec?.hasBom ? codec : undefined, request), signal);
}

export const edit = defineBuiltInAction({
  description: "Replace exact text in a file. If one edit fails, none is made.",
  risk: "write",
  positional: ["path", "oldText", "newText"],
  input: EditInput,
  output: Envelope(Fields({ diff: Type.String(), patch: Type.String(), firstChangedLine: Type.Integer() })),
  // An edit reads its file too, because its diff and its failure advice show the content.
  footprint(args, workspace) {
    const footprint = readsFile(args, workspace);
    return { ...footprint, writes: footprint.reads };
  },
  hasRealPaths: true,
  undoable: true,
  // The view drops `patch`, which repeats `diff`.
  view: (result) => ({ ...result, details: result.details && { ...result.details, patch: undefined } }),
  async preview(args, workspace) {
    const current = await currentFile(realPathOf(args.path, workspace), args.path);
    const { patch } = (await plan(args, current?.bytes, workspace)).result.details;
    // With no diff, the approver is shown the arguments instead.
    return patch === (await import("../../platform/diff/text-diff.js")).TOO_LARGE ? undefined : patch;
  },
  run: (args, context) =>
    changeFile(realPathOf(args.path, context), args.path, context, async (before) => ({
      ...(await plan(args, before, context)),
      isEdit: true,
    })),
});
