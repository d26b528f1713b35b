import { Type } from "@sinclair/typebox";
import { defineBuiltInAction } from "../../../guest-types/built-in.js";
import { Fields } from "../../../guest-types/fields.js";
import type { Persistent } from "../durable/persistent.js";
import * as Schemas from "./schemas.js";

const { Actor, ActorMessage } = Schemas;

export function defineActorActions(load: () => Promise<Pick<Persistent, "calls" | "editor">>) {
  const reading = { risk: "read", positional: ["id"], footprint: () => ({}) } as const;
  const sending = { risk: "agent", positional: ["id", "message"], input: Schemas.TellInput } as const;
  const setting = <Field extends string>(field: Field) =>
    ({ risk: "agent", positional: ["id", field], output: Actor, footprint: () => ({}) }) as const;
  return {
    create: defineBuiltInAction({
      description:
        "Create an actor: a named agent that keeps its conversation, and takes messages, events and topics one at a time.",
      risk: "agent",
      positional: ["name", "instructions"],
      input: Schemas.CreateInput,
      output: Actor,
      footprint: ({ topics = [] }) => ({ reads: topics.map((topic) => `mesh:topics/${topic}`) }),
      run: async (args, context) => (await load()).editor.create(args, context),
    }),
    ask: defineBuiltInAction({
      ...sending,
      description: "Send an actor a message, and wait for its reply.",
      output: ActorMessage,
      footprint: () => ({ unknown: true }),
      failure: ({ error }: Schemas.ActorMessage) => error,
      async run(args, context) {
        context.extendDeadline({ pastMaximum: true });
        return (await load()).calls.ask(args, context);
      },
    }),
    tell: defineBuiltInAction({
      ...sending,
      description: "Queue a message for an actor. Its reply goes where its `delivery` says.",
      output: Schemas.Told,
      footprint: () => ({}),
      run: async (args, context) => (await load()).calls.tell(args, context),
    }),
    actors: defineBuiltInAction({
      ...reading,
      description: "List the project's actors, and this session's own.",
      positional: [],
      input: Fields({}),
      output: Type.Array(Actor),
      run: async () => (await load()).calls.list(),
    }),
    actorStatus: defineBuiltInAction({
      ...reading,
      description: "Give an actor's settings and state.",
      input: Schemas.ActorIdInput,
      output: Actor,
      run: async ({ id }) => (await load()).calls.status(id),
    }),
    messages: defineBuiltInAction({
      ...reading,
      description: "Give an actor's latest messages and replies, oldest first.",
      input: Schemas.MessagesInput,
      output: Type.Array(ActorMessage),
      run: async ({ id, limit = 50 }, context) => (await load()).calls.messages(id, limit, context),
    }),
    remove: defineBuiltInAction({
      description: "Stop an actor, and delete its conversation and messages.",
      risk: "write",
      positional: ["id"],
      input: Schemas.ActorIdInput,
      output: Fields({ removed: Type.Boolean() }),
      footprint: ({ id }) => ({ writes: [`agents:${id}`] }),
      run: async ({ id }, context) => ({ removed: await (await load()).editor.remove(id, context) }),
    }),
    setInstructions: defineBuiltInAction({
      ...setting("instructions"),
      description: "Replace an actor's instructions, from its next message on.",
      input: Schemas.InstructionsInput,
      run: async ({ id, instructions }, context) => (await load()).editor.setInstructions(id, instructions, context),
    }),
    setTools: defineBuiltInAction({
      ...setting("tools"),
      description: "Replace an actor's tools, within its creator's.",
      input: Schemas.ToolsInput,
      run: async ({ id, tools }, context) => (await load()).editor.setTools(id, tools, context),
    }),
    setEvents: defineBuiltInAction({
      ...setting("events"),
      description: "Replace the session's events that an actor is sent.",
      input: Schemas.EventsInput,
      run: async ({ id, events }, context) => (await load()).editor.setEvents(id, events, context),
    }),
    setDeliveryPolicy: defineBuiltInAction({
      ...setting("delivery"),
      description: "Set how an actor's replies reach Main.",
      input: Schemas.DeliveryInput,
      run: async (args, context) => (await load()).editor.setDelivery(args, context),
    }),
    setModel: defineBuiltInAction({
      ...setting("model"),
      description: "Set or clear an actor's model: for this session's messages, or with `scope` for the project.",
      input: Schemas.ModelInput,
      run: async ({ id, model, scope }, context) => (await load()).editor.setChoice(id, { model }, scope, context),
    }),
    setThinking: defineBuiltInAction({
      ...setting("thinking"),
      description: "Set or clear an actor's thinking level, as agents.setModel does its model.",
      input: Schemas.ThinkingInput,
      run: async ({ id, thinking, scope }, context) =>
        (await load()).editor.setChoice(id, { thinking }, scope, context),
    }),
  };
}
