import type { ActionInfo } from "./action.js";
import type { Kernel } from "./kernels.js";

export interface ProviderListing {
  name: string;
  description: string;
  actions: ActionInfo[];
  /** Why its actions could not be listed. */
  error?: string;
}

export interface Catalog {
  providers(kernel?: Kernel): { name: string; description: string }[];
  /** All providers, or those at or below a name. */
  list(provider: string | undefined, kernel?: Kernel): Promise<ProviderListing[]>;
  describe(ref: string, kernel?: Kernel): Promise<ActionInfo>;
}
