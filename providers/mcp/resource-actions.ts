// A server's resources and prompts, as actions beside its tools.
import { Type } from "@sinclair/typebox";
import type { Action, Actions, CallContext } from "../../guest-types/action.js";
import { propertyName } from "../../guest-types/declarations/property-name.js";
import { Fields } from "../../guest-types/fields.js";
import { isRecord } from "../../guest-types/json-schema.js";
import { foldName } from "../../platform/values/nearest-name.js";
import type { ListMethod } from "./paged-list.js";
import { contentOf } from "./result.js";
import type { CallOptions, Session } from "./session.js";

type Reply = Record<string, unknown>;
export type Request<T> = (session: Session, options: CallOptions) => Promise<T>;
type Send = <T>(request: Request<T>, context: CallContext) => Promise<T>;
type Define = (send: Send) => Omit<Action<Reply>, "risk">;

const Text = Type.Optional(Type.String());
const ABOUT = { name: Type.String(), title: Text, description: Text };
const Open = (properties: Parameters<typeof Type.Object>[0]) => Type.Object(properties, { additionalProperties: true });
const recordsIn = (list: unknown): Reply[] => (Array.isArray(list) ? list.filter(isRecord) : []);

function lister(method: ListMethod, description: string, fields: Parameters<typeof Open>[0]): Define {
  return (send) => ({
    description,
    input: Fields({}),
    output: Type.Array(Open({ ...fields, ...ABOUT })),
    run: (_, context) => send((session, options) => session.listOffered(method, options), context),
  });
}

const readResource: Define = (send) => ({
  description: "Read one of the server's resources, by a listed URI or one made from a template.",
  positional: ["uri"],
  input: Fields({ uri: Type.String({ minLength: 1 }) }),
  output: Fields({
    text: Type.String(),
    contents: Type.Array(Open({ uri: Type.String(), mimeType: Text, text: Text, blob: Text })),
  }),
  view: ({ text, contents }: { text: string; contents: Reply[] }) => ({
    text,
    contents: contents.length === 1 && contents[0]?.text === text ? undefined : contents,
  }),
  async run(args, context) {
    const reply = await send((session, options) => session.request("resources/read", args, options), context);
    const contents = recordsIn(reply.contents);
    const content = contents.map((resource) => ({ type: "resource", resource }));
    return { text: contentOf({ content }, context.attach).text, contents };
  },
});

const getPrompt: Define = (send) => ({
  description: "Get one of the server's prompts, filled in with these arguments.",
  positional: ["name", "arguments"],
  input: Fields({
    name: Type.String({ minLength: 1 }),
    arguments: Type.Optional(Type.Record(Type.String(), Type.String())),
  }),
  output: Fields({
    text: Type.String(),
    description: Text,
    messages: Type.Array(Open({ role: Type.String(), content: Open({ type: Type.String(), text: Text }) })),
  }),
  view: (result) => ({ ...result, text: undefined }),
  async run(args, context) {
    const params = { arguments: {}, ...args };
    const reply = await send((session, options) => session.request("prompts/get", params, options), context);
    const messages = recordsIn(reply.messages);
    const { text } = contentOf({ content: messages.flatMap(({ content }) => content) }, context.attach);
    return { text, description: reply.description ?? undefined, messages };
  },
});

const BY_CAPABILITY = {
  resources: {
    list_resources: lister("resources/list", "List the server's resources.", { uri: Type.String(), mimeType: Text }),
    list_resource_templates: lister("resources/templates/list", "List the URI templates of the server's resources.", {
      uriTemplate: Type.String(),
      mimeType: Text,
    }),
    read_resource: readResource,
  },
  prompts: {
    list_prompts: lister("prompts/list", "List the server's prompts.", {
      arguments: Type.Optional(Type.Array(Open({ ...ABOUT, required: Type.Optional(Type.Boolean()) }))),
    }),
    get_prompt: getPrompt,
  },
};

export type Capability = keyof typeof BY_CAPABILITY;

/** A tool keeps its name. An action whose name it has, in any spelling, gets the prefix `mcp_`. */
export function resourceActions(offered: Capability[], toolNames: string[], sender: (name: string) => Send): Actions {
  const taken = new Set(toolNames.map((name) => foldName(propertyName(name))));
  const freeName = (name: string): string => (taken.has(foldName(name)) ? freeName(`mcp_${name}`) : name);
  const actions = offered
    .flatMap((capability) => Object.entries(BY_CAPABILITY[capability]))
    .map(([name, define]) => [freeName(name), { ...define(sender(freeName(name))), risk: "network" }]);
  return Object.fromEntries(actions);
}
