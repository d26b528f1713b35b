import { Type } from "@sinclair/typebox";
import { defineAction } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import { Fields, Flag } from "../../guest-types/fields.js";
import { changeFile, currentFile } from "./change-file.js";
import { Envelope } from "./envelope.js";
import { refuseArtifacts } from "./ledger.js";
import { applyReplacements, matchEdits } from "./match-edits.js";
import { PathField, realPathOf, writesFile } from "./paths.js";

const spellings = (stem: string): string[] => ["", "String", "Str", "Content", "Value"].map((ending) => stem + ending);

const EditInput = Fields({
  path: PathField("The file."),
  edits: Type.Array(
    Fields({
      oldText: Type.String({
        description: "Must occur once, unless `all`.",
        "x-aliases": [...spellings("old"), "from", "search", "find"],
      }),
      newText: Type.String({ "x-aliases": [...spellings("new"), "to", "replacement", "replace"] }),
      all: Flag("Replace every occurrence.", ["replaceAll"]),
    }),
    { minItems: 1, description: "Each is matched against the file as it was.", "x-inline": true },
  ),
  all: Flag("Replace every occurrence, for each edit.", ["replaceAll"]),
});

async function plan({ path, edits, all }: typeof EditInput.static, before: Buffer | undefined) {
  if (!before) throw new FabricError("ENOENT", `Could not edit file: ${path}. Error code: ENOENT.`);
  const source = before.toString("latin1");
  const replacements = matchEdits(source, all ? edits.map((edit) => ({ ...edit, all })) : edits, path);
  const after = Buffer.from(applyReplacements(source, replacements), "latin1");
  if (after.equals(before))
    throw new FabricError("edit_failed", `No changes made to ${path}. The replacement produced identical content.`);
  const { editDetails } = await import("./edit-details.js");
  const output = `Successfully replaced ${replacements.length} block(s) in ${path}.`;
  return { after, result: { ok: true, output, details: editDetails(source, replacements, path) } };
}

export const edit = defineAction({
  description: "Replace exact text in a file. If one edit fails, none is made.",
  risk: "write",
  positional: ["path", "oldText", "newText"],
  input: EditInput,
  output: Envelope(Fields({ diff: Type.String(), patch: Type.String(), firstChangedLine: Type.Integer() })),
  footprint: writesFile,
  undoable: true,
  async preview(args, workspace) {
    const current = await currentFile(realPathOf(args.path, workspace), args.path);
    const { patch } = (await plan(args, current?.bytes)).result.details;
    // With no diff, the approver is shown the arguments instead.
    return patch === (await import("./edit-details.js")).TOO_LARGE ? undefined : patch;
  },
  run: (args, context) =>
    changeFile(realPathOf(args.path, context), args.path, context, (before) => {
      for (const { newText } of args.edits) refuseArtifacts(context.remembered, newText, before, args.path);
      return plan(args, before);
    }),
});
