// The inputs and results of `state.*`.
import { type Static, Type } from "@sinclair/typebox";
import { Choice, Fields, Flag, Limit } from "../../guest-types/fields.js";

const Name = Type.String({ pattern: "\\S", maxLength: 200 });
const Text = Type.String({ pattern: "\\S", maxLength: 8000 });
const Texts = Type.Array(Type.String());
const Files = Type.Array(Type.String(), { maxItems: 1000, description: "JavaScript or TypeScript files." });
const Kind = Choice(["state", "representation"], { description: "A `representation` archives all before it." });
const includeArchived = Flag("Also take the transitions before the last `representation`.");
const timeoutMs = Type.Optional(Type.Integer({ minimum: 1, description: "For each command; 30,000 by default." }));

export const TransitionInput = Fields({
  label: Name,
  from: Type.Optional(
    Type.String({ maxLength: Name.maxLength, description: "Must be the head's `to`, unless `force`." }),
  ),
  to: Name,
  summary: Text,
  evidence: Type.Optional(
    Type.Array(Text, { maxItems: 32, description: "Commands that exit with 0 while the claim holds." }),
  ),
  tags: Type.Optional(Type.Array(Name, { maxItems: 32 })),
  kind: Type.Optional(Kind),
  complexity: Type.Optional(Fields({ files: Files })),
  force: Flag("Record it although `from` is not the head's `to`."),
});
export const HistoryInput = Fields({
  label: Type.Optional(Name),
  limit: Limit("The latest 20 by default."),
  includeArchived,
});
export const VerifyInput = Fields({
  labels: Type.Optional(Type.Array(Name, { minItems: 1, description: "The claims to check; the head by default." })),
  includeArchived,
  timeoutMs,
});
export const GoalInput = Fields({ check: Text, description: Type.Optional(Text) });
export const CheckGoalInput = Fields({ timeoutMs });
export const ComplexityInput = Fields({ files: Type.Optional(Files) });

const Count = Type.Optional(Type.Integer());
export const Complexity = Fields({
  files: Type.Array(
    Fields({
      file: Type.String(),
      supported: Type.Boolean(),
      language: Type.Optional(Type.String()),
      current: Count,
      recorded: Count,
      delta: Count,
    }),
  ),
  netDelta: Type.Integer(),
});

export const Transition = Fields({
  ...{ sequence: Type.Integer(), label: Type.String(), from: Type.Optional(Type.String()), to: Type.String() },
  ...{ summary: Type.String(), evidence: Texts, tags: Texts, kind: Kind, complexity: Type.Optional(Complexity) },
  forced: Type.Optional(Type.Boolean()),
  createdAt: Type.Integer(),
});

const Check = {
  claim: Type.String({ description: "The transition's label." }),
  command: Type.String(),
  status: Choice(["confirmed", "violated", "error"]),
  exitCode: Type.Union([Type.Integer(), Type.Null()]),
};
const Failure = Fields({
  ...{ ...Check, command: Type.Optional(Check.command) },
  status: Choice(["violated", "error", "no_evidence"]),
});
const Verdict = {
  certificationStatus: Choice(["certified", "failed"]),
  failures: Type.Array(Failure),
  evidenceDigest: Type.String(),
  resultDigest: Type.String(),
};

export const Certification = Fields({
  ...Verdict,
  sequence: Type.Integer(),
  transitions: Type.Array(Type.Integer(), { description: "The `sequence` of each transition that was checked." }),
  createdAt: Type.Integer(),
});

export const Verification = Fields({
  ...{ certified: Type.Boolean(), violated: Type.Boolean(), ...Verdict },
  results: Type.Array(Fields({ ...Check, output: Type.String(), error: Type.Optional(Type.String()) })),
  certificate: Type.Optional(Certification),
});

export const Goal = Fields({ ...GoalInput.properties, createdAt: Type.Integer() });

export const GoalResult = Fields({
  ...{ passed: Type.Boolean(), output: Type.String(), exitCode: Check.exitCode },
  error: Type.Optional(Type.String()),
});

export const Summary = Fields({
  head: Type.Union([Transition, Type.Null()]),
  goal: Type.Union([Goal, Type.Null()]),
  complexity: Fields({ files: Type.Integer(), decisionPoints: Type.Integer(), lastNetDelta: Type.Integer() }),
  certification: Fields({ current: Type.Union([Certification, Type.Null()]), recent: Type.Array(Certification) }),
  recentLabels: Texts,
});

export const History = Fields({
  transitions: Type.Array(Transition),
  labels: Texts,
  certifications: Type.Array(Certification),
});

export type TransitionInput = Static<typeof TransitionInput>;
export type HistoryInput = Static<typeof HistoryInput>;
export type VerifyInput = Static<typeof VerifyInput>;
export type Complexity = Static<typeof Complexity>;
export type Transition = Static<typeof Transition>;
export type Certification = Static<typeof Certification>;
export type Verification = Static<typeof Verification>;
export type Goal = Static<typeof Goal>;
export type GoalResult = Static<typeof GoalResult>;
export type Summary = Static<typeof Summary>;
export type History = Static<typeof History>;
