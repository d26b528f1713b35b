// Topics and versioned keys.
import { Type } from "@sinclair/typebox";
import { defineBuiltInAction } from "../../../guest-types/built-in.js";
import { Fields } from "../../../guest-types/fields.js";
import type { Caller } from "../../../guest-types/mesh/directory.js";
import { prefixResource } from "../../../platform/key-value/resources.js";
import type { MeshDependencies } from "../dependencies.js";
import type { Hub } from "../hub.js";
import type { LocalMembers } from "../local-members.js";
import { Author, IfVersion, Key, KeyEntry, MeshEvent, PageSize, PublishInput, ReadInput } from "../schemas.js";

export function authorOf(local: LocalMembers, caller: Caller): Author {
  const { id, name, kind, sessionId } = local.identityOf(local.of(caller));
  return { id, name, kind: kind === "root" ? "main" : kind === "actor" ? kind : "agent", sessionId };
}

export function defineMeshActions(
  load: () => Promise<Hub>,
  local: LocalMembers,
  checkPublish: MeshDependencies["checkPublish"],
) {
  const writingKey = {
    risk: "write",
    footprint: ({ key }: { key: string }) => ({ writes: [`mesh:keys/${key}`] }),
  } as const;
  return {
    self: defineBuiltInAction({
      description: "Tell how the caller appears in `from` and `updatedBy`.",
      risk: "read",
      input: Fields({}),
      output: Author,
      footprint: () => ({}),
      run: (_, context) => authorOf(local, context),
    }),
    publish: defineBuiltInAction({
      description: "Add an event to a topic, which every agent in the project can read. It wakes only actors.",
      risk: "agent",
      positional: ["topic", "text"],
      input: PublishInput,
      output: MeshEvent,
      footprint: ({ topic }) => ({ writes: [`mesh:topics/${topic}`] }),
      async run(args, context) {
        const hub = await load();
        await checkPublish(args, context);
        return hub.topics.publish(args, authorOf(local, context), hub.originOf(context), context.signal);
      },
    }),
    read: defineBuiltInAction({
      description: "Give a topic's events, or all topics', oldest first. With `timeoutMs` it waits for one.",
      risk: "read",
      positional: ["topic"],
      input: ReadInput,
      output: Type.Array(MeshEvent),
      footprint: ({ topic = "**" }) => ({ reads: [`mesh:topics/${topic}`] }),
      async run(args, context) {
        if (args.timeoutMs) context.extendDeadline();
        return (await load()).topics.read(args, context.signal);
      },
    }),
    get: defineBuiltInAction({
      description: "Give a shared key's entry, or null.",
      risk: "read",
      positional: ["key"],
      input: Fields({ key: Key }),
      output: Type.Union([KeyEntry, Type.Null()]),
      footprint: ({ key }) => ({ reads: [`mesh:keys/${key}`] }),
      run: async ({ key }, { signal }) => (await load()).keys.get(key, signal),
    }),
    list: defineBuiltInAction({
      description: "List the entries of shared keys, by key.",
      risk: "read",
      positional: ["prefix"],
      input: Fields({ prefix: Type.Optional(Type.String({ maxLength: 256 })), limit: PageSize }),
      output: Type.Array(KeyEntry),
      footprint: ({ prefix = "" }) => ({ reads: [prefixResource("mesh", `keys/${prefix}`)] }),
      run: async ({ prefix = "", limit = 100 }, { signal }) => (await load()).keys.list(prefix, limit, signal),
    }),
    put: defineBuiltInAction({
      ...writingKey,
      description: "Set a key that the project's agents share. With `ifVersion` it is an atomic compare-and-set.",
      positional: ["key", "value"],
      input: Fields({ key: Key, value: Type.Any({ description: "Any JSON value." }), ifVersion: IfVersion }),
      output: KeyEntry,
      run: async (args, context) => (await load()).keys.put(args, authorOf(local, context), context.signal),
    }),
    delete: defineBuiltInAction({
      ...writingKey,
      description: "Remove a shared key.",
      positional: ["key"],
      input: Fields({ key: Key, ifVersion: IfVersion }),
      output: Fields({ deleted: Type.Boolean(), version: Type.Optional(Type.Integer()) }),
      run: async ({ key, ifVersion }, { signal }) => (await load()).keys.delete(key, ifVersion, signal),
    }),
  };
}
