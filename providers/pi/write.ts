import { Type } from "@sinclair/typebox";
import { defineBuiltInAction } from "../../guest-types/built-in.js";
import { FabricError } from "../../guest-types/errors.js";
import { Fields } from "../../guest-types/fields.js";
import { changeFile, currentFile } from "../../platform/fs/change-file.js";
import { realPathOf } from "../../platform/fs/paths.js";
import { encodeUtf8 } from "../../platform/fs/text-bytes.js";
import { inSlices } from "../../platform/scheduler/time-slices.js";
import { Envelope } from "./envelope.js";
import { PathField, writesFile } from "./paths.js";
import { refuseDamagedText } from "./text/damaged-text.js";
import { EncodingField, encodingReadAs, readingCodec, requireSameEncoding, writingCodec } from "./text/encoding.js";

export const write = defineBuiltInAction({
  description: "Create or replace a file, and the folders above it.",
  risk: "write",
  positional: ["path", "content"],
  input: Fields({
    path: PathField("The file."),
    content: Type.String({
      description: "All of its text.",
      "x-aliases": ["contents", "body", "text", "data", "fileContent"],
    }),
    encoding: EncodingField,
  }),
  output: Envelope(Type.Null()),
  footprint: writesFile,
  hasRealPaths: true,
  undoable: true,
  async preview({ path, content, encoding }, workspace) {
    const { diffInSteps } = await import("../../platform/diff/text-diff.js");
    const current = await currentFile(realPathOf(path, workspace), path);
    const codec = current && (await readingCodec(current.bytes, encoding));
    const before = current && codec ? await inSlices(codec.toUtf8(current.bytes)) : current?.bytes;
    return inSlices(diffInSteps(path, before, await inSlices(encodeUtf8(content))));
  },
  run({ path, content, encoding }, context) {
    if (/(?:^|[\\/])$/.test(path)) throw new FabricError("EISDIR", `"${path}" names a folder, not a file.`);
    const real = realPathOf(path, context);
    return changeFile(real, path, context, async (before) => {
      const label = encoding ?? encodingReadAs(real, context.remembered);
      const codec = await writingCodec(before, label);
      const asText = before && codec?.hasBom ? await inSlices(codec.toUtf8(before), context.signal) : before;
      await inSlices(refuseDamagedText(context.remembered, [content], asText, path), context.signal);
      const after = await inSlices(codec?.encode(content, path) ?? encodeUtf8(content), context.signal);
      if (label === undefined && !codec?.hasBom) requireSameEncoding(before, after, path);
      return { after, result: { ok: true, output: `Successfully wrote to ${path}`, details: null } };
    });
  },
});
