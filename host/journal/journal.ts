import type { Scope } from "../../guest-types/scope.js";
import { Database } from "../../platform/sqlite/database.js";
import type { Home } from "../config/home.js";
import { abandon } from "./backlog.js";
import { JOURNAL_FORMAT, type UndoMarks } from "./records.js";

/** The database of runs, `<home>/journal.db`. `Recorder` writes a run to it, and `History` reads it. */
export class Journal extends Database<Home> {
  /** `scope` confines the runs that are recorded through this object. */
  constructor(
    home: Home,
    onTrouble: (error: unknown) => void,
    readonly scope?: Scope,
  ) {
    super(home, JOURNAL_FORMAT, onTrouble);
  }

  /** Flags a run for its own process to cancel. */
  requestStop(id: string): Promise<void> | undefined {
    return this.write(() => void this.run("UPDATE runs SET stopping = 1 WHERE id = ? AND status = 'running'", id));
  }

  /** Sets `undone` on runs. `precondition` runs first in the same transaction, and throws to prevent it. */
  markUndone(marks: UndoMarks, precondition?: () => void): Promise<void> | undefined {
    return this.write(() => {
      precondition?.();
      for (const [id, state] of Object.entries(marks)) this.run("UPDATE runs SET undone = ? WHERE id = ?", state, id);
    });
  }

  override close(): Promise<void> {
    abandon(this);
    return super.close();
  }
}
