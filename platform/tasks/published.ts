// Lets other processes see a running task and stop it. Its files lie beside its owner's lock, so they count only while
// the owner lives, and are removed with a dead one.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { HomePaths } from "../../guest-types/host-services.js";
import { KiB } from "../../guest-types/limits.js";
import { renameSync } from "../fs/rename.js";
import { fileSize } from "../fs/stats.js";
import { removeIfPossible } from "../locks/owners.js";
import { SignalListener, sendSignal } from "../locks/signals.js";
import { tryOr } from "../try-or.js";
import type { Task, TaskInfo } from "./task.js";
import { TaskLog } from "./task-log.js";

/** Matches `<owner>.<task>.task-v1`, where the suffix has the format's version. */
const FILE_NAME = /^([^.]+)\.\w+\.task-v1$/;
const TAIL_BYTES = 4 * KiB;
const TAIL_INTERVAL_MS = 100;

interface TaskRecord {
  info: TaskInfo;
  runId: string;
  workspace: string;
  /** The end of its output, once its log file takes no more. */
  tail?: string;
}

export interface PublishedTask extends Omit<TaskRecord, "tail"> {
  tail(): string;
  requestStop(): void;
}

const stopFile = (file: string): string => `${file}.stop`;

/** Publishes a task until it ends. A task that cannot be published, as on a full disk, runs all the same. */
export function publishTask(task: Task, { owners, workspace }: Pick<HomePaths, "owners" | "workspace">): void {
  const { info, log, runId } = task;
  const file = join(owners.folder, `${owners.self()}.${info.id}.task-v1`);
  // A listener also wakes without a signal. Only a signal leaves text in the file.
  const listener = new SignalListener(
    stopFile(file),
    () => tryOr(() => fileSize(stopFile(file)), 0) > 0 && task.stop(),
  );
  let timer: NodeJS.Timeout | undefined;
  const write = (): void => {
    timer = undefined;
    const record: TaskRecord = { info, runId, workspace, tail: log.isFileWhole ? undefined : log.tail(TAIL_BYTES) };
    tryOr(() => {
      writeFileSync(`${file}.draft`, JSON.stringify(record), { mode: 0o600 });
      renameSync(`${file}.draft`, file);
    }, undefined);
  };
  write();
  task.watchers.add(() => {
    if (!log.isFileWhole) timer ??= setTimeout(write, TAIL_INTERVAL_MS);
  });
  void task.ended.then(() => {
    clearTimeout(timer);
    listener.close();
    for (const path of [file, stopFile(file)]) removeIfPossible(path);
  });
}

/** The running tasks of every live Fabric that shares the home. */
export function publishedTasks(owners: HomePaths["owners"]): PublishedTask[] {
  const isAlive = new Map<string, boolean>();
  return tryOr(() => readdirSync(owners.folder), []).flatMap((name) => {
    const owner = FILE_NAME.exec(name)?.[1];
    if (owner === undefined) return [];
    if (!isAlive.has(owner)) isAlive.set(owner, owners.isAlive(owner));
    const file = join(owners.folder, name);
    const record: TaskRecord | undefined = tryOr(() => JSON.parse(readFileSync(file, "utf8")), undefined);
    if (!isAlive.get(owner) || typeof record?.info?.logPath !== "string") return [];
    const { logPath } = record.info;
    return {
      ...record,
      tail: () => record.tail ?? new TaskLog(logPath, fileSize(logPath)).tail(TAIL_BYTES),
      requestStop: () => sendSignal(stopFile(file)),
    };
  });
}
