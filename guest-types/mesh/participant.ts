import { type Static, Type } from "@sinclair/typebox";
import { Choice, Fields } from "../fields.js";
import { Usage } from "../usage.js";

const Text = Type.Optional(Type.String());
const Count = Type.Optional(Type.Integer());

export const ParticipantKind = Choice(["root", "agent", "actor", "provider"]);

/** An entry of the directory. It never holds a task, an answer or an error. */
export const Participant = Fields({
  id: Type.String(),
  kind: ParticipantKind,
  name: Type.String(),
  label: Type.Optional(Type.String({ description: "A root's short name, such as FAB-2. It works as an id." })),
  status: Type.String({ description: 'A root is "idle" or "running".' }),
  rootId: Type.String(),
  parentId: Text,
  ownerHostId: Type.String(),
  ownerIdentityId: Type.String(),
  ownerIncarnation: Type.String(),
  runner: Text,
  provider: Text,
  transport: Type.String(),
  attachCommand: Text,
  capabilities: Type.Array(Type.String()),
  canWake: Type.Optional(Type.Boolean({ description: "Whether `triggerTurn` can start a turn of this root." })),
  pendingMessages: Type.Boolean(),
  ...{ cwd: Text, sessionId: Text, model: Text, thinking: Text, currentTool: Text },
  ...{ phase: Text, message: Text, summary: Text, turns: Count, toolCalls: Count, usage: Type.Optional(Usage) },
  ...{ residency: Text, actorQueued: Count, actorMessages: Count },
  ...{ startedAt: Type.Integer(), updatedAt: Type.Integer(), finishedAt: Count },
  local: Type.Boolean(),
  stale: Type.Boolean(),
});

export const MessageState = Fields({
  messageId: Type.String(),
  state: Choice(["queued", "delivered", "withdrawn", "undelivered"], {
    description: '"delivered" once it has reached the model. agents.receipt tells later.',
  }),
  note: Text,
});

export const Receipt = Fields({
  queued: Type.Literal(true),
  ...MessageState.properties,
  routed: Choice(["local", "main", "mesh"]),
  acknowledged: Type.Boolean(),
});

export const StopOutcome = Fields({
  ref: Type.String(),
  outcome: Choice(["confirmed", "unconfirmed"]),
  detail: Type.Optional(Choice(["declined", "error", "timeout"])),
});

export type Participant = Static<typeof Participant>;
export type MessageState = Static<typeof MessageState>;
export type Receipt = Static<typeof Receipt>;
export type StopOutcome = Static<typeof StopOutcome>;
