import type { ActionInfo } from "./action.js";

export interface ProviderListing {
  name: string;
  description: string;
  actions: ActionInfo[];
  /** Why its actions could not be listed. */
  error?: string;
}

export interface Catalog {
  providers(): { name: string; description: string }[];
  /** All providers, or those at or below a name. */
  list(provider: string | undefined): Promise<ProviderListing[]>;
  describe(ref: string): Promise<ActionInfo>;
}
