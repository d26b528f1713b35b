// This journal's copy of a run that is kept on Temporal. Its methods that write work only inside `journal.write`.
import { FabricError } from "../../../guest-types/errors.js";
import type { RunStatus } from "../../model/outcome.js";
import type { Journal } from "../journal.js";
import type { Entries } from "../records.js";
import { RunRows, SLICE_BYTES } from "../run-rows.js";
import { PATCH_CONTENT, REMOTE_OWNER, type StoredRemote } from "./records.js";
import { type CopiedRow, insertRow } from "./rows.js";

export function runIsElsewhere(id: string, { address, namespace }: StoredRemote): FabricError {
  return new FabricError(
    "temporal_unavailable",
    `Run ${id} is on the Temporal server at ${address}, in "${namespace}".`,
    {
      hint: `Pass --temporal ${address}, or set \`temporal\` in the config.`,
    },
  );
}

export function hadCheckout(journal: Journal, id: string): boolean {
  return new CopiedRun(journal, id).last("remote")?.checkout !== undefined;
}

/** What a run that has ended changed in its checkout. */
export function patchOf(journal: Journal, id: string): { patch: string; files: string[] } | undefined {
  const files = new CopiedRun(journal, id).last("patch")?.files;
  if (!files) return undefined;
  const sql = "SELECT bytes FROM contents WHERE run = ? AND name = ? ORDER BY part";
  const parts = journal.all<{ bytes: ArrayBuffer }>(sql, id, PATCH_CONTENT).map(({ bytes }) => Buffer.from(bytes));
  return { patch: Buffer.concat(parts).toString(), files };
}

export class CopiedRun {
  readonly #rows: RunRows;

  constructor(
    private readonly journal: Journal,
    readonly id: string,
  ) {
    this.#rows = RunRows.of(journal, id);
  }

  /** The latest entry of a kind. */
  last<Kind extends "remote" | "question" | "patch">(kind: Kind): Entries[Kind] | undefined {
    const sql = "SELECT body FROM entries WHERE run = ? AND kind = ? ORDER BY seq DESC LIMIT 1";
    const [row] = this.journal.all<{ body: string }>(sql, this.id, kind);
    return row && JSON.parse(row.body);
  }

  open(workspace: string, startedAt: number, brief: string): void {
    const sql = "INSERT INTO runs (id, workspace, started, status, owner, brief) VALUES (?, ?, ?, 'running', ?, ?)";
    this.journal.run(sql, this.id, workspace, startedAt, REMOTE_OWNER, JSON.stringify(brief));
  }

  add(row: CopiedRow): void {
    insertRow(this.journal, this.id, row);
  }

  /** Replaces the earlier state. The new entry also tells a live view that the run has changed. */
  setState(state: StoredRemote): void {
    this.journal.run("DELETE FROM entries WHERE run = ? AND kind = 'remote'", this.id);
    this.#rows.append("remote", state);
  }

  addPatch(patch: string, files: string[]): void {
    const bytes = Buffer.from(patch);
    for (let at = 0; at < bytes.length; at += SLICE_BYTES)
      this.#rows.addContent(PATCH_CONTENT, at, bytes.subarray(at, at + SLICE_BYTES));
    this.#rows.append("patch", { files });
  }

  /** Makes the run's result name a file of this machine in place of the worker's. */
  replacePath(from: string, to: string): void {
    const [old, now] = [from, to].map((path) => JSON.stringify(path).slice(1, -1)) as [string, string];
    this.journal.run("UPDATE entries SET body = replace(body, ?, ?) WHERE run = ? AND kind = 'end'", old, now, this.id);
    const sql = "UPDATE pieces SET json = replace(json, ?1, ?2) WHERE run = ?3 AND instr(json, ?1)";
    this.journal.run(sql, old, now, this.id);
  }

  /** `entry` is for a run whose worker wrote no end. */
  close(status: RunStatus, at: number, entry?: Entries["end"]): void {
    if (entry) this.#rows.append("end", entry);
    this.journal.run("UPDATE runs SET status = ?, ended = ? WHERE id = ?", status, at, this.id);
  }
}
