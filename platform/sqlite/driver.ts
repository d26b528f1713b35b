import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import type Database from "libsql";
import { errorCode, errorMessage } from "../../guest-types/errors.js";

/** It runs statements on a thread of its own. */
export interface BackgroundDatabase {
  exec(sql: string): Promise<void>;
  close(): void;
}

/**
 * To learn which C library is in use, the driver asks Node for a diagnostic report, which holds this thread until every
 * worker has answered. Given none, it reads that from the system instead; only where that fails does it get one.
 */
function load<Exports>(name: string): Exports {
  const require = createRequire(import.meta.url);
  const { getReport } = process.report;
  try {
    process.report.getReport = () => ({});
    return require(name);
  } catch {
    process.report.getReport = getReport;
    return require(name);
  } finally {
    process.report.getReport = getReport;
  }
}

/** It never creates the file, which would then be readable by all. */
export function attachment(file: string, mode: "rw" | "ro" = "rw"): string {
  return `ATTACH '${pathToFileURL(file).href.replaceAll("'", "%27")}?mode=${mode}' AS journal`;
}

export function isBusy(error: unknown): boolean {
  return errorCode(error).startsWith("SQLITE_BUSY") || errorMessage(error).includes("database is locked");
}

export function emptyDatabase(): Database.Database {
  return new (load<typeof Database>("libsql"))(":memory:");
}

export function emptyBackgroundDatabase(): BackgroundDatabase {
  return new (load<new (path: string) => BackgroundDatabase>("libsql/promise"))(":memory:");
}
