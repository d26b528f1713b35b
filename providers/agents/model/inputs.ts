// The inputs of the `agents.*` actions on children.
import { Type } from "@sinclair/typebox";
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
export const SpawnInput = Fields({ ...REQUEST_FIELDS, queue: Flag("Return at once, also when no slot is free.") });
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
});
export const ModelsInput = Fields({
  runner: REQUEST_FIELDS.runner,
  model: Text("Only the one with exactly this key."),
});
