import { Type } from "@sinclair/typebox";
import { Fields, Flag, Limit } from "../../../guest-types/fields.js";
import { Full } from "../caps.js";
import { PathField } from "../paths.js";

export const PATTERN_ALIASES = ["query", "regex", "search", "q", "expression", "text"];

export const GrepInput = Fields({
  pattern: Type.String({
    description: "A regular expression, without look-around.",
    "x-aliases": PATTERN_ALIASES,
  }),
  path: Type.Optional(PathField("A folder or file; the workspace by default.")),
  glob: Type.Optional(
    Type.String({ description: "Only files that match, such as `*.ts`.", "x-aliases": ["globPattern", "include"] }),
  ),
  ignoreCase: Flag("Match any case.", ["ic", "caseInsensitive"]),
  literal: Flag("The pattern is plain text."),
  context: Type.Optional(
    Type.Integer({
      minimum: 0,
      description: "Lines before and after each match.",
      "x-aliases": ["ctx", "contextLines"],
    }),
  ),
  filesOnly: Flag("Give only the paths of the files that match.", ["filesWithMatches", "namesOnly"]),
  limit: Limit("The most matches."),
  full: Full,
});

export type GrepArgs = typeof GrepInput.static;
