import { Type } from "@sinclair/typebox";
import { defineAction } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import { Fields } from "../../guest-types/fields.js";
import { changeFile, currentFile } from "./change-file.js";
import { Envelope } from "./envelope.js";
import { refuseArtifacts, refuseUnreadTail } from "./ledger.js";
import { PathField, realPathOf, writesFile } from "./paths.js";

export const write = defineAction({
  description: "Create or replace a file, and the folders above it.",
  risk: "write",
  positional: ["path", "content"],
  input: Fields({
    path: PathField("The file."),
    content: Type.String({
      description: "All of its text.",
      "x-aliases": ["contents", "body", "text", "data", "fileContent"],
    }),
  }),
  output: Envelope(Type.Null()),
  footprint: writesFile,
  undoable: true,
  async preview({ path, content }, workspace) {
    const { diffBytes } = await import("../../guest-types/text-diff.js");
    return diffBytes(path, (await currentFile(realPathOf(path, workspace), path))?.bytes, Buffer.from(content));
  },
  run({ path, content }, context) {
    if (/(?:^|[\\/])$/.test(path)) throw new FabricError("EISDIR", `"${path}" names a folder, not a file.`);
    const real = realPathOf(path, context);
    return changeFile(real, path, context, (before) => {
      refuseUnreadTail(context.remembered, real, path);
      refuseArtifacts(context.remembered, content, before, path);
      return {
        after: Buffer.from(content),
        result: { ok: true, output: `Successfully wrote to ${path}`, details: null },
      };
    });
  },
});
