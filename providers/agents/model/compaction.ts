// What a request to compact a conversation may say, whichever conversation it is for.
import { type Static, Type } from "@sinclair/typebox";
import { FabricError } from "../../../guest-types/errors.js";
import { Fields } from "../../../guest-types/fields.js";
import { KiB } from "../../../guest-types/limits.js";

const MAX_TOTAL_CHARS = 16 * KiB;

export const Compaction = Fields({
  instructions: Type.Optional(Type.String({ maxLength: 8 * KiB, description: "What the summary should focus on." })),
  preserve: Type.Optional(
    Type.Array(Type.String({ maxLength: 2 * KiB }), { maxItems: 16, description: "Facts that the summary must keep." }),
  ),
});
export type Compaction = Static<typeof Compaction>;

/** Pi takes only one text of instructions. */
export function compactionInstructions({ instructions = "", preserve = [] }: Compaction): string {
  const chars = [instructions, ...preserve].join("").length;
  if (chars > MAX_TOTAL_CHARS) {
    const message = `\`instructions\` and \`preserve\` have ${chars} characters together, and the limit is ${MAX_TOTAL_CHARS}.`;
    throw new FabricError("limit_exceeded", message, { hint: "Put long texts in a file, and preserve its path." });
  }
  const facts = preserve.length > 0 ? ["Keep each of these word for word:", ...preserve].join("\n- ") : "";
  return [instructions, facts].filter(Boolean).join("\n\n");
}
