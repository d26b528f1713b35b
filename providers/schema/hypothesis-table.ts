// The format of stored hypotheses. A change to it needs a new version and a migration.
import type { DatabaseFolder, Format } from "../../platform/sqlite/database.js";
import { SharedDatabase } from "../../platform/sqlite/shared-database.js";
import type { CommitResult, Hypothesized, HypothesizeInput, Status } from "./schemas.js";

const FORMAT: Format = {
  name: "schema",
  consequence: "Without it schema.* does not work.",
  version: 1,
  create: `
CREATE TABLE db.hypotheses (
  id TEXT PRIMARY KEY, workspace TEXT NOT NULL, status TEXT NOT NULL, transactionId TEXT UNIQUE, record TEXT NOT NULL
);
CREATE INDEX db.by_workspace ON hypotheses (workspace);
CREATE TABLE db.workspaces (workspace TEXT PRIMARY KEY, generation INTEGER NOT NULL, lastOutcome TEXT NOT NULL);`,
};

const KEPT = 200;

export type Hypothesis = HypothesizeInput & Hypothesized;
type Outcome = CommitResult["outcome"];
type Row = { status: Status; record: string };

const hypothesisOf = ({ status, record }: Row): Hypothesis => ({ ...JSON.parse(record), status });

export class HypothesisTable extends SharedDatabase {
  constructor(home: DatabaseFolder, warn: (error: unknown) => void) {
    super(home, FORMAT, warn);
  }

  add(workspace: string, hypothesis: Hypothesis): Promise<void> {
    return this.change(() => {
      const { hypothesisId, status } = hypothesis;
      const sql = "INSERT INTO hypotheses VALUES (?, ?, ?, NULL, ?)";
      this.run(sql, hypothesisId, workspace, status, JSON.stringify(hypothesis));
      const last = `SELECT rowid FROM hypotheses WHERE workspace = ?1 ORDER BY rowid DESC LIMIT 1 OFFSET ${KEPT}`;
      this.run(
        `DELETE FROM hypotheses WHERE workspace = ?1 AND status != 'committing' AND rowid <= (${last})`,
        workspace,
      );
    });
  }

  find(workspace: string, id: string): Hypothesis | undefined {
    return this.#select<Row>("SELECT * FROM hypotheses WHERE workspace = ? AND id = ?", workspace, id).map(
      hypothesisOf,
    )[0];
  }

  latest(workspace: string, limit: number): Hypothesis[] {
    const sql = "SELECT * FROM hypotheses WHERE workspace = ? ORDER BY rowid DESC LIMIT ?";
    return this.#select<Row>(sql, workspace, limit).reverse().map(hypothesisOf);
  }

  progress(workspace: string): { generation: number; lastOutcome: Outcome | null } {
    const sql = "SELECT generation, lastOutcome FROM workspaces WHERE workspace = ?";
    const [row] = this.#select<{ generation: number; lastOutcome: Outcome }>(sql, workspace);
    return { generation: row?.generation ?? 0, lastOutcome: row?.lastOutcome ?? null };
  }

  /** Gives false if the hypothesis has ended, or is being committed. */
  advance(id: string, status: Status, transactionId: string | null = null): Promise<boolean> {
    const sql = "UPDATE hypotheses SET status = ?, transactionId = ? WHERE id = ? AND status IN ('active', 'verified')";
    return this.change(() => this.run(sql, status, transactionId, id) > 0);
  }

  isCommitting(transactionId: string): boolean {
    return (
      this.#select("SELECT 1 FROM hypotheses WHERE transactionId = ? AND status = 'committing'", transactionId).length >
      0
    );
  }

  end(transactionId: string, outcome: Outcome): Promise<void> {
    return this.change(() => {
      const sql =
        "UPDATE hypotheses SET status = ? WHERE transactionId = ? AND status = 'committing' RETURNING workspace";
      const count = `INSERT INTO workspaces VALUES (?1, ?2, ?3)
        ON CONFLICT DO UPDATE SET generation = generation + ?2, lastOutcome = ?3`;
      for (const { workspace } of this.all<{ workspace: string }>(sql, outcome, transactionId))
        this.run(count, workspace, Number(outcome === "committed"), outcome);
    });
  }

  #select<Found>(sql: string, ...values: (string | number)[]): Found[] {
    return this.exists ? this.all<Found>(sql, ...values) : [];
  }
}
