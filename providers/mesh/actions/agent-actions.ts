// The `agents.*` actions that concern only the directory. The agents provider lists them among its own.
import { Type } from "@sinclair/typebox";
import { defineBuiltInAction } from "../../../guest-types/built-in.js";
import { Fields } from "../../../guest-types/fields.js";
import { MessageState, Participant } from "../../../guest-types/mesh/participant.js";
import type { Hub } from "../hub.js";
import { Id, MembersInput, RootView, SubscribeInput, Subscription, Timeout } from "../schemas.js";

/** Leaves out of a list what only programs need: the owner's ids, times, and whatever has its usual value. */
function briefView(entries: Participant[]): unknown {
  return entries.map((entry) => {
    const { rootId, ownerHostId, ownerIdentityId, ownerIncarnation, sessionId, transport, capabilities, ...rest } =
      entry;
    const { startedAt, updatedAt, usage, pendingMessages, local, stale, canWake, ...shown } = rest;
    const flags = Object.entries({ pendingMessages, local, stale }).filter(([, isSet]) => isSet);
    return { ...shown, ...Object.fromEntries(flags), ...(canWake === false && { canWake }) };
  });
}

export function defineAgentActions(load: () => Promise<Hub>) {
  const reading = { risk: "read", input: Fields({}), footprint: () => ({}) } as const;
  return {
    members: defineBuiltInAction({
      ...reading,
      description: "List who is at work in this project: sessions, child agents and providers' work, oldest first.",
      input: MembersInput,
      output: Type.Array(Participant),
      view: briefView,
      run: async (args, context) => (await load()).members(args, context),
    }),
    main: defineBuiltInAction({
      ...reading,
      description: 'Give the caller\'s own root, which "main" stands for wherever an id is taken.',
      output: RootView,
      run: async (_, context) => ({ ...(await load()).find("main", context), name: "Main", kind: "main" }),
    }),
    peers: defineBuiltInAction({
      ...reading,
      description: "List the other sessions in this project. agents.steer reaches them.",
      output: Type.Array(RootView),
      view: briefView,
      async run(_, context) {
        const roots = (await load()).members({ kinds: ["root"] }, context);
        return roots.filter(({ local }) => !local).map((root) => ({ ...root, kind: "peer" }));
      },
    }),
    receipt: defineBuiltInAction({
      ...reading,
      description: "Tell whether a message from agents.steer or agents.followUp has reached its model.",
      positional: ["messageId"],
      input: Fields({
        messageId: Type.String({ maxLength: 100, "x-aliases": ["id"] }),
        timeoutMs: Timeout("Wait this long while it is queued."),
      }),
      output: MessageState,
      async run({ messageId, timeoutMs = 0 }, context) {
        if (timeoutMs > 0) context.extendDeadline();
        return (await load()).receipt(messageId, timeoutMs, context.signal);
      },
    }),
    subscribe: defineBuiltInAction({
      description:
        "Get a message when another participant reaches a boundary, or ends. Only later events count: see `sourceStatus`.",
      risk: "agent",
      input: SubscribeInput,
      output: Fields({ ...Subscription.properties, sourceStatus: Type.String() }),
      footprint: () => ({}),
      run: async (args, context) => (await load()).routes.subscribe(args, context),
    }),
    subscriptions: defineBuiltInAction({
      ...reading,
      description: "List the project's subscriptions.",
      input: Fields({ from: Type.Optional(Id), to: Type.Optional(Id) }),
      output: Type.Array(Subscription),
      run: async (args, context) => (await load()).routes.list(args, context),
    }),
    unsubscribe: defineBuiltInAction({
      description: "End a subscription.",
      risk: "agent",
      positional: ["id"],
      input: Fields({ id: Type.String() }),
      output: Fields({ removed: Type.Boolean() }),
      footprint: () => ({}),
      run: async ({ id }, context) => ({ removed: await (await load()).routes.unsubscribe(id, context) }),
    }),
  };
}
