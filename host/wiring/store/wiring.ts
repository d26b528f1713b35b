import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Provider } from "../../../guest-types/action.js";
import { createStoreProvider } from "../../../providers/store/index.js";
import type { WorkspaceStore } from "../../../providers/store/workspace-store.js";
import type { Home } from "../../config/home.js";
import type { Config } from "../../config/schema.js";
import type { Pacing } from "../../journal/prune.js";

export interface StoreWiring {
  provider: Provider;
  prune(pacing: Pacing): Promise<void>;
  close(): Promise<void>;
}

/** The store's code is loaded by the first call, or by pruning if the home has a store. */
export function wireStore(home: Home, limits: Config["journal"]): StoreWiring {
  let store: Promise<WorkspaceStore> | undefined;
  const open = (): Promise<WorkspaceStore> =>
    (store ??= import("../../../providers/store/workspace-store.js").then(
      ({ WorkspaceStore }) => new WorkspaceStore(home, limits),
    ));
  return {
    provider: createStoreProvider(open),
    prune: async (pacing) => (existsSync(join(home.path, "store.db")) ? (await open()).prune(pacing) : undefined),
    close: async () => (await store)?.close(),
  };
}
