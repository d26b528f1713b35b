// The inputs and results of the mesh's actions.
import { type Static, Type } from "@sinclair/typebox";
import { Choice, Fields, Flag, Limit } from "../../guest-types/fields.js";
import { MAX_TIMER_MS } from "../../guest-types/limits.js";
import { Participant, ParticipantKind } from "../../guest-types/mesh/participant.js";

const LIFECYCLE_EVENTS = [
  ...["pi.input", "pi.agent_start", "pi.agent_end", "pi.turn_end", "pi.agent_settled"],
  ...["pi.tool_error", "pi.session_compact", "run.completed", "run.failed", "run.stopped", "run.timed_out"],
  "participant.ended",
];

export const MembersInput = Fields({
  scope: Type.Optional(
    Choice(["local", "lineage", "project"], { description: "This process's, this root's, or (the default) all." }),
  ),
  kinds: Type.Optional(Type.Array(ParticipantKind)),
  includeStale: Flag("Also the roots that have ended."),
  limit: Limit("The most to give."),
});

export const Id = Type.String({ maxLength: 300, description: 'A participant\'s id or label, or "main".' });

export const SubscribeInput = Fields({
  from: Id,
  events: Type.Array(Choice(LIFECYCLE_EVENTS), { minItems: 1 }),
  to: Type.Optional(Id),
  delivery: Choice(["steer", "followUp"]),
  triggerTurn: Type.Boolean({ description: "Whether an event wakes an idle subscriber." }),
  once: Flag("End after the first event."),
});

export const Subscription = Fields({
  id: Type.String(),
  ...Type.Required(SubscribeInput).properties,
  afterSequence: Type.Integer({ description: "The number of events so far." }),
  createdAt: Type.Integer(),
  updatedAt: Type.Integer(),
  createdBy: Type.String(),
  lastDeliveredAt: Type.Optional(Type.Integer()),
  lastEventId: Type.Optional(Type.String()),
});

export const RootView = Fields({ ...Participant.properties, kind: Choice(["main", "peer"]) });

export type MembersInput = Static<typeof MembersInput>;
export type SubscribeInput = Static<typeof SubscribeInput>;
export type Subscription = Static<typeof Subscription>;

export function Timeout(description: string) {
  return Type.Optional(Type.Integer({ minimum: 0, maximum: MAX_TIMER_MS, description, "x-aliases": ["waitMs"] }));
}

function Name(maxLength: number) {
  const description = "Letters, digits and ._:/-, starting with a letter or digit.";
  return Type.String({ pattern: "^[A-Za-z0-9][\\w.:/-]*$", maxLength, description });
}

const Topic = Name(128);
export const Key = Name(256);
export const PageSize = Type.Optional(Type.Integer({ minimum: 1, maximum: 500, description: "100 by default." }));
export const IfVersion = Type.Optional(
  Type.Integer({ minimum: 0, description: "Only if the key has this version. 0 means that it must not exist." }),
);

export const Author = Fields({
  id: Type.String(),
  name: Type.String(),
  kind: Choice(["main", "agent", "actor"]),
  sessionId: Type.Optional(Type.String()),
});

export const PublishInput = Fields({
  topic: Topic,
  text: Type.Optional(Type.String({ "x-aliases": ["message"] })),
  data: Type.Optional(Type.Any()),
  kind: Type.Optional(Name(128)),
  to: Type.Optional(Name(256)),
});

export const MeshEvent = Fields({
  sequence: Type.Integer(),
  id: Type.String(),
  ...PublishInput.properties,
  kind: Type.String(),
  from: Author,
  createdAt: Type.Integer(),
});

export const ReadInput = Fields({
  topic: Type.Optional(Topic),
  after: Type.Optional(Type.Integer({ minimum: 0, description: "A `sequence`. Without it, the latest events." })),
  to: PublishInput.properties.to,
  limit: PageSize,
  timeoutMs: Timeout("Wait this long if there is no event to give."),
});

export const KeyEntry = Fields({
  key: Type.String(),
  value: Type.Any(),
  version: Type.Integer(),
  updatedAt: Type.Integer(),
  updatedBy: Author,
});

export type Author = Static<typeof Author>;
export type PublishInput = Static<typeof PublishInput>;
export type MeshEvent = Static<typeof MeshEvent>;
export type ReadInput = Static<typeof ReadInput>;
export type KeyEntry = Static<typeof KeyEntry>;
