// Versioned keys, kept by the store's engine in a space of the project's own.
import { FabricError } from "../../../guest-types/errors.js";
import type { Entries } from "../../../platform/key-value/entries.js";
import { KeyValueStore } from "../../../platform/key-value/store.js";
import type { MeshDependencies } from "../dependencies.js";
import { smallJson } from "../limits.js";
import type { Author, KeyEntry } from "../schemas.js";

/** A deleted key leaves its last version under this prefix, so that an old `ifVersion` cannot match a new value. */
const DELETED = "-";
const LIVE = "+";

function requireVersion(key: string, found: KeyEntry | undefined, expected: number | undefined): void {
  const version = found?.version ?? 0;
  if (expected === undefined || expected === version) return;
  const state = found ? `has version ${version}` : "does not exist (version 0)";
  throw new FabricError(
    "version_conflict",
    `The key ${key} ${state}, and ifVersion is ${expected}. Nothing was changed.`,
    {
      hint: "Read it again with mesh.get.",
      details: { version },
    },
  );
}

const read = <Value>(entries: Entries, key: string): Value | undefined =>
  JSON.parse(entries.find(key)?.json ?? "null") ?? undefined;

export class Keys {
  readonly #store: KeyValueStore;

  constructor({ home, config, project }: MeshDependencies) {
    this.#store = new KeyValueStore(home, config.journal, { name: "mesh", id: `project:${project()}` });
  }

  get(key: string, signal: AbortSignal): Promise<unknown> {
    return this.#store.get(LIVE + key, { signal, runId: "", remembered: [], remember() {} });
  }

  async list(prefix: string, limit: number, signal: AbortSignal): Promise<KeyEntry[]> {
    const page = await this.#store.view(signal, (entries) => entries.page(LIVE + prefix, LIVE + prefix, limit, true));
    return (page ?? []).map(({ json }) => JSON.parse(json as string));
  }

  put(
    input: Pick<KeyEntry, "key" | "value"> & { ifVersion?: number },
    by: Author,
    signal: AbortSignal,
  ): Promise<KeyEntry> {
    const { key, value, ifVersion } = input;
    smallJson("The value", value);
    return this.#store.transaction(signal, (entries) => {
      const found = read<KeyEntry>(entries, LIVE + key);
      requireVersion(key, found, ifVersion);
      const last = found?.version ?? read<number>(entries, DELETED + key) ?? 0;
      if (!found && last > 0) entries.remove(DELETED + key);
      const entry = { key, value, version: last + 1, updatedAt: Date.now(), updatedBy: by };
      entries.setSmall(LIVE + key, JSON.stringify(entry));
      return entry;
    });
  }

  delete(
    key: string,
    ifVersion: number | undefined,
    signal: AbortSignal,
  ): Promise<{ deleted: boolean; version?: number }> {
    return this.#store.transaction(signal, (entries) => {
      const found = read<KeyEntry>(entries, LIVE + key);
      requireVersion(key, found, ifVersion);
      if (!found) return { deleted: false };
      entries.remove(LIVE + key);
      entries.setSmall(DELETED + key, `${found.version}`);
      return { deleted: true, version: found.version };
    });
  }

  close(): Promise<void> {
    return this.#store.close();
  }
}
