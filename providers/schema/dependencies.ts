import type { BuiltInContext } from "../../guest-types/built-in.js";
import type { DatabaseFolder } from "../../platform/sqlite/database.js";
import type { Hypothesized } from "./schemas.js";
import type { SchemaSettings } from "./settings.js";

export interface SchemaDependencies {
  home: DatabaseFolder;
  /** The live config's section. */
  settings: SchemaSettings;
  /** Runs `change`, and then `commit`. If either rejects, the files that this call's nested calls changed are restored. */
  transact<Result>(
    context: BuiltInContext,
    steps: { change(id: string): Promise<Result>; commit(id: string): Promise<void> },
  ): Promise<{ id: string } & ({ result: Result } | { error: unknown; rollbackError?: string })>;
  /** Rolls back the commits of processes that have been killed. */
  recover(): Promise<void> | undefined;
  /** Whether the action exists, and whether the journal sees what it changes. */
  offers(ref: string): { isUndoable: boolean } | undefined;
  stateHead(): Promise<Hypothesized["state"]>;
  warn(error: unknown): void;
}
