import { existsSync } from "node:fs";
import { join } from "node:path";
import { Type } from "@sinclair/typebox";
import { defineAction, type Provider } from "../../guest-types/action.js";
import { Fields } from "../../guest-types/fields.js";
import { LIMITS, requireChars } from "../../guest-types/limits.js";
import type { StoreHome, StoreLimits } from "../../platform/key-value/format.js";
import { keyResource, prefixResource } from "../../platform/key-value/resources.js";
import type { KeyValueStore } from "../../platform/key-value/store.js";
import type { BatchOptions } from "../../platform/sqlite/maintenance.js";

const Key = Type.String({ minLength: 1, "x-aliases": ["name"] });
const StoreEntry = Fields({
  key: Type.String(),
  size: Type.Integer({ description: "Bytes, as JSON." }),
  updatedAt: Type.String(),
});

function checked(key: string): string {
  requireChars("The key", key, LIMITS.nameChars, "Use a shorter key, and put the rest in the value.");
  return key;
}

/** The store's code is loaded by the first call, or by pruning if the home has a store. */
export function createStore(home: StoreHome, limits: StoreLimits) {
  let store: Promise<KeyValueStore> | undefined;
  // Every call waits on the same promise, which keeps the calls in order.
  const open = (): Promise<KeyValueStore> =>
    (store ??= import("../../platform/key-value/store.js").then(
      ({ KeyValueStore }) => new KeyValueStore(home, limits, { name: "store", id: home.workspace }),
    ));
  return {
    provider: createProvider(open),
    prune: async (options: BatchOptions) =>
      existsSync(join(home.path, "store.db")) ? (await open()).prune(options) : undefined,
    close: async () => (await store)?.close(),
  };
}

function createProvider(open: () => Promise<KeyValueStore>): Provider {
  const byKey = { positional: ["key"], input: Fields({ key: Key }) };
  return {
    name: "store",
    description: "JSON values that this workspace keeps between programs.",
    actions: {
      set: defineAction({
        description: "Keep a JSON value under a key, for this workspace's later programs. Undo does not take it back.",
        risk: "write",
        positional: ["key", "value"],
        input: Fields({ key: Key, value: Type.Any({ description: "Any JSON value; not undefined." }) }),
        output: StoreEntry,
        footprint: ({ key }) => ({ writes: [keyResource("store", checked(key))] }),
        run: async ({ key, value }, context) => (await open()).set(key, value, context),
      }),
      get: defineAction({
        ...byKey,
        description: "Give the value stored under a key, or null if there is none.",
        risk: "read",
        footprint: ({ key }) => ({ reads: [keyResource("store", checked(key))] }),
        run: async ({ key }, context) => (await open()).get(key, context),
      }),
      delete: defineAction({
        ...byKey,
        description: "Remove a stored value. It gives false if there was none.",
        risk: "write",
        output: Type.Boolean(),
        footprint: ({ key }) => ({ writes: [keyResource("store", checked(key))] }),
        run: async ({ key }, context) => (await open()).delete(key, context),
      }),
      list: defineAction({
        description: "List the stored keys in order, with each value's size and time.",
        risk: "read",
        positional: ["prefix"],
        input: Fields({ prefix: Type.Optional(Type.String({ description: "Only keys that start with this." })) }),
        output: Type.Array(StoreEntry),
        footprint: ({ prefix = "" }) => ({ reads: [prefixResource("store", checked(prefix))] }),
        run: async ({ prefix = "" }, context) => (await open()).list(prefix, context),
      }),
    },
  };
}
