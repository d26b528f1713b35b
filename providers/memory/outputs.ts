import { type Static, type TSchema, Type } from "@sinclair/typebox";
import { Choice, Fields } from "../../guest-types/fields.js";
import { ROLES } from "./inputs.js";

const OrNull = <Schema extends TSchema>(schema: Schema) => Type.Union([schema, Type.Null()]);

const Pointer = Fields({ ref: Type.String(), args: Type.Any() }, { description: "Ready for tools.call." });
const error = Type.Optional(
  Fields({
    code: Type.String(),
    message: Type.String(),
    candidates: Type.Optional(Type.Array(Fields({ id: Type.String(), file: Type.String() }))),
  }),
);
const entryFields = {
  entryId: Type.String(),
  index: Type.Integer(),
  role: Choice(ROLES),
  tool: OrNull(Type.String()),
  timestamp: Type.String({ description: "ISO 8601." }),
};

const Hit = Fields({
  sessionId: Type.String(),
  ...entryFields,
  score: Type.Number(),
  snippet: Type.String(),
  highlights: Type.Array(Type.Array(Type.Integer()), { description: "[start, end] of the matches in the snippet." }),
  textOffset: Type.Integer({ description: "Where the snippet lies in the entry's text." }),
  cwd: Type.Optional(Type.String({ description: "If it is another project's." })),
  operationAddresses: Type.Optional(Type.Array(Type.String(), { description: "Calls that passed the filters." })),
  follow: Pointer,
});

const Gap = Fields({
  reason: Type.String(),
  message: Type.String(),
  count: Type.Integer(),
  examples: Type.Array(Type.String()),
});

export const RecallOutput = Fields({
  total: Type.Integer(),
  hits: Type.Array(Hit),
  next: OrNull(Pointer),
  coverage: Fields({
    complete: Type.Boolean(),
    scope: Type.String(),
    sessions: Type.Integer(),
    entries: Type.Integer(),
    gaps: Type.Array(Gap, { description: "What was not searched, and why." }),
  }),
  error,
});

const Operation = Fields({
  tool: Type.String(),
  ref: Type.Optional(Type.String()),
  provider: Type.Optional(Type.String()),
  action: Type.Optional(Type.String()),
  outcome: Type.Optional(Type.String()),
  summary: Type.Optional(Type.String()),
  address: Type.String(),
});

export const ExpandedEntry = Fields({
  ...entryFields,
  parentId: OrNull(Type.String()),
  type: Type.String(),
  active: Type.Boolean({ description: "False on an abandoned branch." }),
  text: Type.String(),
  textRange: Fields({ start: Type.Integer(), end: Type.Integer(), total: Type.Integer(), complete: Type.Boolean() }),
  runId: Type.Optional(Type.String()),
  withheld: Type.Optional(Type.Boolean({ description: "Its text needs approval, and `text` says how to ask." })),
  operations: Type.Optional(Type.Array(Operation)),
  operationCount: Type.Optional(Type.Integer()),
});

export const ExpandOutput = Fields({
  session: Type.String(),
  entryCount: Type.Integer(),
  entries: Type.Array(ExpandedEntry),
  next: OrNull(Pointer),
  error,
});

export const WalkOutput = Fields({ visited: Type.Integer(), stopped: Type.Boolean(), error });

const SessionInfo = Fields({
  id: Type.String(),
  kind: Choice(["conversation", "run"]),
  file: Type.String(),
  cwd: Type.String(),
  mtime: Type.Number(),
  entryCount: Type.Integer(),
  tier: Choice(["hot", "cold"], { description: "Hot if it changed in the last week." }),
  branches: Type.Integer(),
  lineageFingerprint: Type.String(),
});

export const SessionsOutput = Fields({ total: Type.Integer(), sessions: Type.Array(SessionInfo), error });

export type Hit = Static<typeof Hit>;
export type Gap = Static<typeof Gap>;
export type Recalled = Static<typeof RecallOutput>;
export type ExpandedEntry = Static<typeof ExpandedEntry>;
export type Expanded = Static<typeof ExpandOutput>;
export type Sessions = Static<typeof SessionsOutput>;
