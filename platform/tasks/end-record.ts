// How a task ended, in a file beside its log. A resumed run in another process must not repeat one that had finished.
import { readFileSync, rm, writeFileSync } from "node:fs";
import { tryOr } from "../try-or.js";
import { Task, type TaskInfo } from "./task.js";
import { TaskLog } from "./task-log.js";

const FORMAT_VERSION = 1;

const pathOf = (logPath: string): string => logPath.replace(/\.txt$/, "_end.txt");

export function saveEnd({ info, log, runId }: Task): void {
  const record = { version: FORMAT_VERSION, info, totalBytes: log.totalBytes, runId };
  tryOr(() => writeFileSync(pathOf(log.path), JSON.stringify(record), { mode: 0o600 }), undefined);
}

export function loadEnded(logPath: string): Task | undefined {
  const record: { version: number; info: TaskInfo; totalBytes: number; runId: string } | undefined = tryOr(
    () => JSON.parse(readFileSync(pathOf(logPath), "utf8")),
    undefined,
  );
  if (record?.version !== FORMAT_VERSION) return undefined;
  return new Task(record.info, new TaskLog(logPath, record.totalBytes), record.runId);
}

export function removeFiles({ log }: Task): void {
  for (const path of [log.path, pathOf(log.path)]) rm(path, () => {});
}
