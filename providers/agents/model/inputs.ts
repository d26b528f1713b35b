// The inputs of the `agents.*` actions on children.
import { type Static, Type } from "@sinclair/typebox";
import { Choice, Fields, Flag } from "../../../guest-types/fields.js";
import { MAX_TIMER_MS } from "../../../guest-types/limits.js";
import { REQUEST_FIELDS, Text } from "./request.js";

const id = Type.String({ "x-aliases": ["agentId"] });
const message = Type.String({ pattern: "\\S", "x-aliases": ["text", "task", "prompt"] });
export const IdInput = Fields({ id });
const ownerIncarnation = Text("Refuse if the participant's owner has restarted since this was read.");
export const StopInput = Fields({ id, ownerIncarnation });
export const MessageInput = Fields({
  id,
  message,
  data: Type.Optional(Type.Any()),
  triggerTurn: Flag("Wake an idle session. It is the default only from a child to its own root."),
  ownerIncarnation,
});
export const InterruptInput = Fields({ id, message: Type.Optional(message) });
export const Residency = Type.Optional(
  Choice(["session", "durable"], { description: "Durable work runs in a resident host, and outlives this session." }),
);
export const SpawnInput = Fields({
  ...REQUEST_FIELDS,
  queue: Flag("Return at once, also when no slot is free."),
  residency: Residency,
});
export const WaitInput = Fields({
  id,
  timeoutMs: Type.Optional(
    Type.Integer({
      minimum: 0,
      maximum: MAX_TIMER_MS,
      description: "After this long, return with things as they are.",
    }),
  ),
});
export const ListInput = Fields({
  scope: Type.Optional(
    Choice(["local", "workspace", "lineage", "project"], {
      description:
        "`workspace` adds those of earlier and other processes. `lineage` and `project` add the directory's entries for all at work under this root, or in this project.",
    }),
  ),
});
export const CleanupInput = Fields({ id, force: Flag("Discard uncommitted work and unmerged commits.", ["discard"]) });
export const LogInput = Fields({
  ...WaitInput.properties,
  cursor: Type.Optional(Type.Integer({ minimum: 0, description: "From the page before." })),
  match: Type.Optional(
    Type.String({
      description: "A regular expression. Waits for a line that matches, or the end.",
      "x-aliases": ["pattern", "until"],
    }),
  ),
  lines: Type.Optional(
    Type.Integer({ minimum: 1, maximum: 5000, description: "Give the last lines, and not the first." }),
  ),
  before: Type.Optional(
    Type.Integer({ minimum: 0, description: "The `before` of a page, for the lines ahead of it." }),
  ),
  type: Type.Optional(
    Choice(["session", "run", "all"], { description: "`run` is only an actor's last run, or `runId`." }),
  ),
  runId: Text("From one of an actor's messages."),
});
export type LogInput = Static<typeof LogInput>;
export const ModelsInput = Fields({
  runner: REQUEST_FIELDS.runner,
  model: Text("Only the one with exactly this key."),
});
