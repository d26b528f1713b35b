import { Type } from "@sinclair/typebox";
import { defineAction } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import { Fields } from "../../guest-types/fields.js";
import { inSlices } from "../../guest-types/pace.js";
import { changeFile, currentFile } from "./change-file.js";
import { refuseDamagedText } from "./damaged-text.js";
import { Envelope } from "./envelope.js";
import { PathField, realPathOf, writesFile } from "./paths.js";
import { encoded } from "./text-bytes.js";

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
  hasRealPaths: true,
  undoable: true,
  async preview({ path, content }, workspace) {
    const { diffInSteps } = await import("../../guest-types/text-diff.js");
    const current = await currentFile(realPathOf(path, workspace), path);
    return inSlices(diffInSteps(path, current?.bytes, await inSlices(encoded(content))));
  },
  run({ path, content }, context) {
    if (/(?:^|[\\/])$/.test(path)) throw new FabricError("EISDIR", `"${path}" names a folder, not a file.`);
    const real = realPathOf(path, context);
    return changeFile(real, path, context, async (before) => {
      await inSlices(refuseDamagedText(context.remembered, [content], before, path), context.signal);
      return {
        after: await inSlices(encoded(content), context.signal),
        result: { ok: true, output: `Successfully wrote to ${path}`, details: null },
      };
    });
  },
});
