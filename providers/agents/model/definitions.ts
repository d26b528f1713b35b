// The actions that define, list and combine named agents.
import { type Static, Type } from "@sinclair/typebox";
import { type Actions, type CallContext, defineAction, type Footprint } from "../../../guest-types/action.js";
import { oneLine } from "../../../guest-types/clip.js";
import { Choice, Fields, Flag } from "../../../guest-types/fields.js";
import { counted } from "../../../guest-types/nearest-name.js";
import { REQUEST_FIELDS } from "./request.js";
import { Chain, Composed, Parallel, Preset } from "./steps.js";

const Text = (description: string) => Type.Optional(Type.String({ description }));
const Names = Type.Array(Type.String());

const Permission = Fields({
  tool: Type.String({ "x-aliases": ["capability", "ref", "name"] }),
  requiresConfirmation: Flag("A person must agree to each call.", ["confirm"]),
});

/** What agents.define sets. A Markdown file has the same keys, and its body for `systemPrompt`. */
export const Traits = Fields({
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

const Defining = Fields({
  name: Type.String({ pattern: "^[A-Za-z0-9][\\w-]{0,63}$" }),
  ...Traits.properties,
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

export type Traits = Static<typeof Traits>;
export type Defining = Static<typeof Defining>;
export type DefinitionInfo = Static<typeof DefinitionInfo>;
export type FileScope = "project" | "user";

export interface NamedControl {
  definitions(name: string | undefined): Promise<DefinitionInfo[]>;
  define(args: Defining, context: CallContext): Promise<DefinitionInfo>;
  previewDefine(args: Defining): Promise<string | undefined>;
  parallel(args: Static<typeof Parallel>, context: CallContext): Promise<Composed>;
  chain(args: Chain, context: CallContext): Promise<Composed>;
  runChain(args: Static<typeof Preset>, context: CallContext): Promise<Composed>;
  subagents(): Promise<Actions>;
}

export interface NamedSupport {
  load(): Promise<NamedControl>;
  writesDefinition(scope: FileScope, name: string): Footprint;
}

/** Descriptions share this room, since some run to pages of examples. */
const DESCRIPTIONS_CHARS = 4000;

function definitionsView(definitions: DefinitionInfo[]): string {
  const share = Math.min(300, Math.max(60, Math.floor(DESCRIPTIONS_CHARS / definitions.length)));
  const lines = definitions.map(({ name, kind, scope, description, path, error, warnings }) => {
    const traits = [
      scope,
      ...(kind === "chain" ? [kind] : []),
      ...(warnings.length > 0 ? [counted(warnings.length, "warning")] : []),
    ];
    const about =
      error === undefined ? oneLine(description, share) : `cannot be used: ${oneLine(error, 300)} (${path})`;
    return `${name} (${traits.join(", ")}): ${about}`;
  });
  return [...lines, "[agents.definitions(name) gives one in full.]"].join("\n");
}

export function namedActions({ load, writesDefinition }: NamedSupport): Actions {
  const composing = {
    risk: "agent",
    output: Composed,
    footprint: () => ({}),
    transient: () => true,
    failure: ({ error }: Composed) => error,
  } as const;
  return {
    parallel: defineAction({
      ...composing,
      description: "Run agents side by side, and have another merge their answers. A failure resolves: check `status`.",
      positional: ["tasks"],
      input: Parallel,
      run: async (args, context) => (await load()).parallel(args, context),
    }),
    chain: defineAction({
      ...composing,
      description:
        "Run agents in turn, each on the output of the last. A failure stops it and resolves: check `status`.",
      positional: ["steps"],
      input: Chain,
      run: async (args, context) => (await load()).chain(args, context),
    }),
    runChain: defineAction({
      ...composing,
      description: "Run a saved chain from agents.definitions.",
      positional: ["name", "input"],
      input: Preset,
      run: async (args, context) => (await load()).runChain(args, context),
    }),
    define: defineAction({
      description: "Create a named agent, or change the given fields of one.",
      risk: "write",
      positional: ["name"],
      input: Defining,
      output: DefinitionInfo,
      undoable: true,
      transient: ({ scope = "session" }) => scope === "session",
      footprint: ({ scope = "session", name }) => (scope === "session" ? {} : writesDefinition(scope, name)),
      preview: async (args) => (await load()).previewDefine(args),
      run: async (args, context) => (await load()).define(args, context),
    }),
    definitions: defineAction({
      description: "List the named agents and saved chains. A broken file has `error`.",
      risk: "read",
      positional: ["name"],
      input: Fields({ name: Text("Only this one, with its system prompt.") }),
      output: Type.Array(DefinitionInfo),
      view: (definitions: DefinitionInfo[], { name }) =>
        name === undefined && definitions.length > 0 ? definitionsView(definitions) : definitions,
      footprint: () => ({}),
      run: async ({ name }) => (await load()).definitions(name),
    }),
  };
}
