// The inputs and results of the `agents.*` actions on actors.
import { type Static, Type } from "@sinclair/typebox";
import { Choice, Fields, Flag } from "../../../guest-types/fields.js";
import { LIMITS } from "../../../guest-types/limits.js";
import { Usage } from "../../../guest-types/usage.js";
import { MessageInput, Residency } from "../model/inputs.js";
import { AGENT_LIMITS } from "../model/limits.js";
import { KernelName, Level, Names, REQUEST_FIELDS, Text } from "../model/request.js";

/** Pi's events that an observer can follow without changing what Pi does, and `tool_error`. */
const HOST_EVENTS = [
  ...["session_start", "session_info_changed", "session_before_switch", "session_before_fork", "session_shutdown"],
  ...["session_before_compact", "session_compact", "session_before_tree", "session_tree", "input", "user_bash"],
  ...["before_agent_start", "agent_start", "agent_end", "agent_settled", "turn_start", "turn_end", "context"],
  ...["before_provider_request", "before_provider_headers", "after_provider_response"],
  ...["message_start", "message_update", "message_end", "model_select", "thinking_level_select"],
  ...["tool_call", "tool_result", "tool_execution_start", "tool_execution_update", "tool_execution_end", "tool_error"],
];

const VALID_WHILE = `(facts: {
  activation: { kind: "hostEvent" | "direct" | "mesh"; id: string; source: string; sequence: number; createdAt: number;
    topic?: string; event?: string; mainRevision?: number; taskRevision?: number; signal?: any };
  current: { latestActivationSequence: number; mainRevision: number; taskRevision: number; idle: boolean; now: number };
}) => boolean | { valid: boolean; reason?: string }`.replace(/\s+/g, " ");

const OptionalText = Type.Optional(Type.String());
const { runner, kernel, model, thinking, tools, transport, timeoutMs, extensions } = REQUEST_FIELDS;
const id = Type.String({ description: "An actor's name or id.", "x-aliases": ["name", "actor", "actorId"] });
const instructions = Type.String({
  pattern: "\\S",
  maxLength: AGENT_LIMITS.actorTextChars,
  "x-aliases": ["systemPrompt"],
});
const events = Type.Array(Choice(HOST_EVENTS), { description: "The session's events that it is sent." });
const delivery = Choice(["mailbox", "steer", "followUp", "nextTurn"], {
  description: "How its replies reach Main. With `mailbox`, the default, they are only kept for agents.messages.",
});
const triggerTurn = Flag("Whether a reply wakes an idle Main. `steer` and `followUp` need it to be given.");
const ResponseMode = Choice(["text", "directive"], {
  description: "A directive is JSON, by which it stays silent, sends a message, or stops itself.",
});
const Ref = Type.String({ maxLength: LIMITS.nameChars });
const Requirement = Type.Union([
  Ref,
  Fields({ ref: Ref, optional: Flag("The actor also runs while this is missing.") }),
]);
const ActorScope = Choice(["session", "project"]);
const ModelChoice = Fields({ model: OptionalText, thinking: Level });

export const CreateInput = Fields({
  name: Type.String({
    pattern: "^[A-Za-z0-9][\\w .-]{0,59}$",
    description: "Up to 60 letters, digits, spaces and _.-, starting with a letter or digit.",
  }),
  instructions,
  events: Type.Optional(events),
  topics: Type.Optional(Type.Array(Type.String({ pattern: "^[A-Za-z0-9][\\w.:/-]{0,127}$" }), { maxItems: 128 })),
  responseMode: Type.Optional(ResponseMode),
  delivery: Type.Optional(delivery),
  triggerTurn,
  coalesce: Flag("A newer event replaces a waiting one of the same name. It is on by default."),
  scope: Type.Optional(ActorScope),
  residency: Residency,
  ...{ runner, kernel, model, thinking, tools, transport, timeoutMs, extensions },
  requires: Type.Optional(
    Type.Array(Requirement, { maxItems: 128, description: "The only refs that its programs may call." }),
  ),
  validWhile: Type.Optional(
    Type.String({
      maxLength: 16_000,
      description: "Tested before each message and before its reply goes out. It cannot use the program's variables.",
      "x-function": VALID_WHILE,
    }),
  ),
});

export const ActorIdInput = Fields({ id });
export const TellInput = Fields({ id, ...Type.Pick(MessageInput, ["message", "data"]).properties, model, thinking });
export const MessagesInput = Fields({
  id,
  limit: Type.Optional(Type.Integer({ minimum: 1, maximum: 1000, description: "50 by default; 100 are kept." })),
});
export const InstructionsInput = Fields({ id, instructions });
export const ToolsInput = Fields({ id, tools: Type.Optional(tools, false) });
export const EventsInput = Fields({ id, events });
export const DeliveryInput = Fields({ id, delivery, triggerTurn });
export const ModelInput = Fields({ id, model, scope: Type.Optional(ActorScope) });
export const ThinkingInput = Fields({ id, thinking, scope: Type.Optional(ActorScope) });

export const Actor = Fields({
  ...{ id: Type.String(), name: Type.String(), runner: Type.String(), kernel: KernelName },
  status: Choice(["idle", "queued", "running", "stopped"]),
  suspended: Flag("No process runs it now. Its messages wait until one adopts it."),
  queued: Type.Integer(),
  messages: Type.Integer(),
  ...{ events: Names, topics: Names, responseMode: ResponseMode, delivery, triggerTurn: Type.Boolean() },
  ...{ coalesce: Type.Boolean(), scope: ActorScope, residency: Type.Optional(Residency, false) },
  ...{ ...ModelChoice.properties, binding: Type.Optional(ModelChoice), projectDefaults: Type.Optional(ModelChoice) },
  ...{ tools: Type.Optional(Names), transport, extensions: Type.Boolean(), timeoutMs: Type.Integer() },
  ...{ requirements: Type.Optional(Names), capabilityDigest: OptionalText, missingCapabilities: Type.Optional(Names) },
  ...{ usage: Usage, lastRunId: OptionalText, lastError: OptionalText },
  ...{ createdAt: Type.Integer(), updatedAt: Type.Integer() },
});

export const ActorMessage = Fields({
  ...{ id: Type.String(), actorId: Type.String(), actorName: Type.String(), createdAt: Type.Integer() },
  direction: Choice(["in", "out"]),
  source: Type.String({ description: '"direct", "host:<event>" or "mesh:<topic>".' }),
  from: Type.Optional(Fields({ id: Type.String(), name: Type.String(), kind: Type.String() })),
  untrusted: Flag("Its sender has fewer rights than the actor."),
  replaces: Type.Optional(Type.Integer({ description: "The earlier events that this one has replaced in the queue." })),
  replyTo: Text("The id of the message that it answers."),
  text: OptionalText,
  data: Type.Optional(Type.Any()),
  action: Type.Optional(Choice(["silent", "message", "stop"])),
  ...{ runId: OptionalText, usage: Type.Optional(Usage), error: OptionalText },
  outcome: Type.Optional(Choice(["indeterminate"], { description: "It was cut off, and is not run again." })),
  stale: Flag("It was dropped, for `reason`."),
  reason: OptionalText,
});

export const Told = Fields({ queued: Type.Literal(true), messageId: Type.String(), note: OptionalText });

export type CreateInput = Static<typeof CreateInput>;
export type TellInput = Static<typeof TellInput>;
export type DeliveryInput = Static<typeof DeliveryInput>;
export type ModelChoice = Static<typeof ModelChoice>;
export type Actor = Static<typeof Actor>;
export type ActorMessage = Static<typeof ActorMessage>;
export type Told = Static<typeof Told>;
