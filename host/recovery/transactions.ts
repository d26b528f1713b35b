// A transaction is a call whose nested file changes stand or fall together. While it is open, the home has an empty
// marker file for it. If the marker's owner is dead, the transaction was cut off. The rollback loads on first use.
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { errorMessage } from "../../guest-types/errors.js";
import { unlessAborted } from "../../platform/async.js";
import { namesOrEmpty } from "../../platform/fs/folder-entries.js";
import { listNames } from "../../platform/values/nearest-name.js";
import { writeDurably } from "../journal/backups.js";
import type { History } from "../journal/history.js";
import type { Call } from "../model/call.js";
import type { Wait } from "../model/ports.js";
import type { Run } from "../model/run.js";
import { recoverSnapshots } from "./commands/snapshots.js";

const FOLDER = "transactions";
const FORMAT_VERSION = 1;

/** The durable record of how transactions ended. It alone decides whether one that was cut off stands. */
export interface Ledger {
  isOpen(id: string): Promise<boolean>;
  /** `rollbackError` says what could not be restored. */
  recordRollback(id: string, rollbackError: string | undefined): Promise<void>;
}

export interface Transaction<Result> {
  /** Opens the transaction in the ledger, and makes its changes as nested calls. To reject is to roll back. */
  change(id: string): Promise<Result>;
  /** Closes it in the ledger. */
  commit(id: string): Promise<void>;
}

export type TransactionEnd<Result> = { id: string } & ({ result: Result } | { error: unknown; rollbackError?: string });

export class Transactions {
  readonly #folder: string;
  #recovering: Promise<void> | undefined;

  constructor(
    private readonly history: History,
    private readonly ledger: Ledger,
    private readonly onNotice: (message: string) => void,
  ) {
    const { home } = history.journal;
    this.#folder = join(home.path, FOLDER, `${home.workspaceKey}.v${FORMAT_VERSION}`);
  }

  async run<Result>(call: Call<Run>, { change, commit }: Transaction<Result>): Promise<TransactionEnd<Result>> {
    const { home } = this.history.journal;
    const id = `${call.run.id}-${call.index}`;
    const marker = join(this.#folder, `${id}.${encodeURIComponent(home.owners.self())}`);
    const attempt = async (): Promise<TransactionEnd<Result>> => {
      await writeDurably(marker, home.folder(FOLDER, `${home.workspaceKey}.v${FORMAT_VERSION}`), []);
      let end: TransactionEnd<Result>;
      try {
        end = { id, result: await unlessAborted(change(id), call.signal) };
        await commit(id);
        call.change = { result: end.result, isMade };
      } catch (error) {
        // Otherwise the rollback would count as the work of the transaction's commands.
        await call.run.snapshots.finish();
        end = { id, error, rollbackError: await this.#rollBack(id) };
      }
      rmSync(marker, { force: true });
      return end;
    };
    const ending = attempt();
    // A run that is cancelled waits for this answer, so it ends only once the files are all old or all new.
    const isMade = (): Promise<boolean> =>
      ending.then(
        (end) => "result" in end,
        () => false,
      );
    call.change = { result: undefined, isMade };
    return ending;
  }

  /** Rolls back this workspace's transactions that were cut off. It gives a promise only if there are any, and never rejects. */
  recover(): Wait {
    const { home, onTrouble } = this.history.journal;
    if (this.#recovering || !existsSync(this.#folder)) return this.#recovering;
    const isCutOff = (name: string): boolean =>
      !home.owners.isAlive(decodeURIComponent(name.slice(name.indexOf(".") + 1)));
    const names = namesOrEmpty(this.#folder).filter(isCutOff);
    if (names.length === 0) return undefined;
    this.#recovering = this.#recover(names)
      .catch(onTrouble)
      .finally(() => (this.#recovering = undefined));
    return this.#recovering;
  }

  get pending(): Wait {
    return this.#recovering;
  }

  async #recover(names: string[]): Promise<void> {
    await this.history.refresh();
    await recoverSnapshots(this.history);
    for (const name of names) {
      const id = name.slice(0, name.indexOf("."));
      if (await this.ledger.isOpen(id)) {
        const failure = await this.#rollBack(id);
        this.onNotice(
          `The commit ${id} was cut off, and has been rolled back${failure ? ` in part. ${failure}` : "."}`,
        );
      }
      rmSync(join(this.#folder, name), { force: true });
    }
  }

  /** Gives what went wrong, if anything. */
  async #rollBack(id: string): Promise<string | undefined> {
    const [runId = "", index] = id.split("-");
    const { rollBack } = await import("./roll-back.js");
    const failure = await rollBack(this.history, runId, Number(index)).then(
      (kept) =>
        kept.length > 0 ? `Something else has changed these since, so they stay: ${listNames(kept)}.` : undefined,
      (error) => `${errorMessage(error)} To restore the files, undo run ${runId}.`,
    );
    await this.ledger.recordRollback(id, failure);
    return failure;
  }
}
