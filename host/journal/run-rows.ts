import { oneLine } from "../../guest-types/clip.js";
import { FabricError } from "../../guest-types/errors.js";
import type { RunStatus } from "../outcome.js";
import type { Run } from "../runs/run.js";
import type { Journal } from "./journal.js";
import { thisOwner } from "./owner.js";
import type { Entries } from "./records.js";

const BRIEF_CHARS = 100;

/** The statements that write one run. The caller holds the transaction. */
export class RunRows {
  constructor(
    private readonly journal: Journal,
    private readonly run: Run,
  ) {}

  /** It also claims the run that this one resumes, which only one can do. */
  open(): void {
    const { id, home, startedAt, replay, input, calls } = this.run;
    const resumes = replay?.continues ?? null;
    const brief = oneLine(input.code ?? (calls[0] ? `${calls[0].ref} ${calls[0].summary}` : ""), BRIEF_CHARS);
    const sql = `INSERT OR IGNORE INTO runs (id, workspace, started, status, owner, brief, resumes)
      SELECT ?, ?, ?, 'running', ?, ?, ?6 WHERE NOT EXISTS (SELECT 1 FROM runs WHERE id = ?6 AND undone)`;
    if (this.journal.run(sql, id, home.workspace, startedAt, thisOwner(), JSON.stringify(brief), resumes) === 0)
      throw new FabricError("resume_failed", `Run ${resumes} has just been resumed or undone by someone else.`);
  }

  append<Kind extends keyof Entries>(kind: Kind, body: Entries[Kind]): void {
    const json = JSON.stringify(body);
    this.journal.run("INSERT INTO entries (run, kind, body) VALUES (?, ?, ?)", this.run.id, kind, json);
    this.journal.bytesWritten += json.length;
  }

  addContent(name: string, offset: number, bytes: Uint8Array): void {
    const part = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    this.journal.run("INSERT INTO contents VALUES (?, ?, ?, ?)", this.run.id, name, offset, part);
    this.journal.bytesWritten += part.length;
  }

  close(status: RunStatus, at: number): void {
    this.journal.run("UPDATE runs SET status = ?, ended = ? WHERE id = ?", status, at, this.run.id);
  }

  isAskedToStop(): boolean {
    return this.journal.all("SELECT 1 FROM runs WHERE id = ? AND stopping", this.run.id).length > 0;
  }
}
