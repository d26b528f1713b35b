// The schemas of agents.define and agents.definitions.
import { type Static, Type } from "@sinclair/typebox";
import { Choice, Fields, Flag } from "../../../guest-types/fields.js";
import { Names, REQUEST_FIELDS, Text } from "./request.js";

const Permission = Fields({
  tool: Type.String({ "x-aliases": ["capability", "ref", "name"] }),
  requiresConfirmation: Flag("A person must agree to each call.", ["confirm"]),
});

/** What agents.define sets. A Markdown file has the same keys, and its body for `systemPrompt`. */
export const AgentAttributes = Fields({
  description: Text("When to use it."),
  systemPrompt: REQUEST_FIELDS.systemPrompt,
  tools: Type.Optional(
    Type.Array(REQUEST_FIELDS.tools.items, { ...REQUEST_FIELDS.tools, "x-aliases": ["allowedTools", "toolsAllow"] }),
  ),
  model: REQUEST_FIELDS.model,
  thinking: REQUEST_FIELDS.thinking,
  maxTurns: REQUEST_FIELDS.maxTurns,
  subagents: Type.Optional(Type.Array(Type.String(), { description: "The agents that it may delegate to." })),
  argKey: Type.Optional(
    Type.String({ pattern: "^[A-Za-z]\\w*$", description: 'The field that subagent.<name> takes; "text" by default.' }),
  ),
  promptTemplate: Text("The task that subagent.<name> sends, with {<argKey>} in it."),
  permissions: Type.Optional(Type.Array(Type.Union([Type.String(), Permission]))),
});

export const DefineInput = Fields({
  name: Type.String({ pattern: "^[A-Za-z0-9][\\w-]{0,63}$" }),
  ...AgentAttributes.properties,
  scope: Type.Optional(
    Choice(["session", "project", "user"], { description: "`session`, the default, is not saved as a file." }),
  ),
});

export const DefinitionInfo = Fields({
  name: Type.String(),
  kind: Choice(["agent", "chain"]),
  description: Type.String(),
  scope: Choice(["session", "recipe", "project", "user"]),
  path: Type.Optional(Type.String()),
  shadows: Type.Array(Type.String(), { description: "The files of the same name that it hides." }),
  warnings: Names,
  error: Text("Why it cannot be used."),
  model: Type.Optional(Type.String()),
  tools: Type.Optional(Names),
  subagents: Type.Optional(Names),
  systemPrompt: Text("Only when it is asked for by name."),
});

export type AgentAttributes = Static<typeof AgentAttributes>;
export type DefineInput = Static<typeof DefineInput>;
export type DefinitionInfo = Static<typeof DefinitionInfo>;
export type FileScope = "project" | "user";
