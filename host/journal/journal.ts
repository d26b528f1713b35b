import type { Scope } from "../../guest-types/scope.js";
import { removeIfPossible } from "../../platform/locks/owners.js";
import { SignalListener, sendSignal } from "../../platform/locks/signals.js";
import { Database } from "../../platform/sqlite/database.js";
import type { Home } from "../config/home.js";
import { abandon, catchUp } from "./backlog.js";
import { JOURNAL_FORMAT, type UndoMarks } from "./records.js";

/** The database of runs, `<home>/journal.db`. `Recorder` writes a run to it, and `History` reads it. */
export class Journal extends Database<Home> {
  /** Whether a live view is open, for which runs are written sooner and in more detail. */
  isWatched = (): boolean => false;
  /** Awaited after an effect's start or change is recorded, and before it begins. If it rejects, the effect does not. */
  confirm = (): Promise<void> | undefined => undefined;
  #stops: SignalListener | undefined;

  /** `scope` confines the runs that are recorded through this object. */
  constructor(
    home: Home,
    onTrouble: (error: unknown) => void,
    readonly scope?: Scope,
  ) {
    super(home, { ...JOURNAL_FORMAT, isTemporary: home.recordsFolder !== home.path }, onTrouble, home.recordsFolder);
  }

  /** Flags a run for its own process to cancel. */
  requestStop(id: string): Promise<void> | undefined {
    return this.write(() => {
      const sql = "UPDATE runs SET stopping = 1 WHERE id = ? AND status = 'running' RETURNING owner";
      const [run] = this.all<{ owner: string }>(sql, id);
      return run && (() => sendSignal(this.home.owners.signalFile(run.owner, "stop")));
    });
  }

  /** Makes a stop request take effect at once, and not only at the next periodic flush. */
  listenForStops(): void {
    const { owners } = this.home;
    this.#stops ??= new SignalListener(owners.signalFile(owners.self(), "stop"), () => void catchUp(this.file));
  }

  /** Sets `undone` on runs. `precondition` runs first in the same transaction, and throws to prevent it. */
  markUndone(marks: UndoMarks, precondition?: () => void): Promise<void> | undefined {
    return this.write(() => {
      precondition?.();
      for (const [id, state] of Object.entries(marks)) this.run("UPDATE runs SET undone = ? WHERE id = ?", state, id);
    });
  }

  /** Records that these calls' changes no longer stand, so that undo and the lists of changed files pass over them. */
  markUnmade(id: string, calls: readonly number[]): Promise<void> | undefined {
    return this.write(() => {
      for (const call of calls) this.run("INSERT OR IGNORE INTO unmade VALUES (?, ?)", id, call);
    });
  }

  override close(): Promise<void> {
    abandon(this);
    this.#stops?.close();
    if (this.#stops) removeIfPossible(this.#stops.file);
    return super.close();
  }
}
