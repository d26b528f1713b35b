import { type TProperties, Type } from "@sinclair/typebox";
import { Choice, Fields, Flag } from "../../guest-types/fields.js";
import { SchemaSection } from "./settings.js";

const MAX_EVIDENCE = 1000;
const MAX_OPERATIONS = 10_000;

const Text = (maxLength: number, description?: string) => Type.String({ minLength: 1, maxLength, description });
const Path = Text(4096, "Relative to the workspace, with no symlink in it.");
const Hash = Type.String({
  pattern: "^sha256:[0-9a-f]{64}$",
  description: "`sha256:<hex>` of the file's bytes, as `observedSha256` in the results of schema.verify.",
});
const OfKind = <const Kind extends string, Properties extends TProperties>(kind: Kind, properties: Properties) =>
  Fields({ kind: Type.Literal(kind), ...properties });

export const Evidence = Type.Union([
  OfKind("file_exists", { path: Path }),
  OfKind("file_absent", { path: Path }),
  OfKind("file_contains", { path: Path, literal: Text(65_536) }),
  OfKind("file_sha256", { path: Path, sha256: Hash }),
  OfKind("trusted_command", { name: Text(200, "One of `trustedCommands` in schema.status().") }),
]);
const EvidenceList = (description: string) =>
  Type.Array(Evidence, { minItems: 1, maxItems: MAX_EVIDENCE, description });

export const Operation = Type.Union([
  OfKind("write", {
    path: Path,
    content: Type.String(),
    expected: Type.Union([Fields({ absent: Type.Literal(true) }), Fields({ sha256: Hash })]),
  }),
  OfKind("edit", { path: Path, oldText: Type.String({ minLength: 1 }), newText: Type.String(), expectedSha256: Hash }),
  OfKind("delete", { path: Path, expectedSha256: Hash }),
]);

export const EvidenceResult = Fields({
  evidence: Evidence,
  status: Choice(["confirmed", "nonconfirmed", "error"]),
  detail: Type.String(),
  exitCode: Type.Optional(Type.Integer()),
  output: Type.Optional(Type.String()),
  observedSha256: Type.Optional(Type.String()),
});

const hypothesisId = Text(200);
const certificate = Text(200, "From schema.verify, in this program.");
const Outcome = Choice(["committed", "rolled_back", "quarantined"]);
const Status = Choice(["active", "verified", "committing", "committed", "rolled_back", "quarantined", "aborted"]);

export const HypothesizeInput = Fields({
  label: Text(200),
  summary: Text(10_000),
  evidence: EvidenceList("What must hold before the change. Name each file to change, to get its hash."),
  complexityReduction: Flag("Records that the change is meant to simplify the code."),
});
export const Hypothesized = Fields({
  hypothesisId,
  status: Status,
  state: Type.Union([Fields({ label: Type.String(), to: Type.String(), sequence: Type.Integer() }), Type.Null()], {
    description: "The head of the state log.",
  }),
  fingerprint: Type.String(),
  generation: Type.Integer({ description: "The number of commits in this workspace." }),
});

export const VerifyInput = Fields({ hypothesisId });
export const Verification = Fields({
  verified: Type.Boolean(),
  hypothesisId,
  certificate: Type.Optional(Type.String()),
  issuedAt: Type.Optional(Type.Integer()),
  expiresAt: Type.Optional(Type.Integer()),
  reason: Type.Optional(Type.String()),
  results: Type.Array(EvidenceResult, { description: "In the order of the evidence." }),
});

export const CommitInput = Fields({
  hypothesisId,
  certificate,
  operations: Type.Array(Operation, {
    minItems: 1,
    maxItems: MAX_OPERATIONS,
    description: "Each hash is that of the file before the commit.",
  }),
  postconditions: EvidenceList("What must hold after the change."),
});
export const CommitResult = Fields({
  outcome: Outcome,
  transactionId: Type.String(),
  generation: Type.Optional(Type.Integer()),
  paths: Type.Optional(Type.Array(Type.String())),
  postconditions: Type.Optional(Type.Array(EvidenceResult)),
  error: Type.Optional(Type.String()),
  rollbackError: Type.Optional(Type.String()),
});

export const AbortInput = Fields({ hypothesisId, certificate: Type.Optional(certificate) });
export const Aborted = Fields({ aborted: Type.Literal(true), hypothesisId });

export const Summary = Fields({
  ...Type.Omit(SchemaSection, ["trustedCommands"]).properties,
  trustedCommands: Type.Array(Type.String()),
  generation: Type.Integer(),
  lastOutcome: Type.Union([Outcome, Type.Null()]),
  hypotheses: Type.Array(
    Fields({ hypothesisId, label: Type.String(), status: Status, complexityReduction: Type.Boolean() }),
    { description: "The latest 20, oldest first." },
  ),
});

export type Evidence = typeof Evidence.static;
export type EvidenceResult = typeof EvidenceResult.static;
export type Operation = typeof Operation.static;
export type Status = typeof Status.static;
export type HypothesizeInput = typeof HypothesizeInput.static;
export type Hypothesized = typeof Hypothesized.static;
export type Verification = typeof Verification.static;
export type CommitInput = typeof CommitInput.static;
export type CommitResult = typeof CommitResult.static;
export type Summary = typeof Summary.static;
