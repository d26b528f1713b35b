// An exclusive lock on an empty file, which the operating system releases when the process ends. Node has no call for
// that, so SQLite takes it. Child processes do not inherit it, and SQLite makes it hold between threads too.
// On POSIX, closing any descriptor of the file drops the process's lock, so nothing else may open an existing one.
import { statSync } from "node:fs";
import { attachSql, Connection, createPrivateFile, isBusy } from "../sqlite/driver.js";

/** Creates the file if need be. Returns the function that releases the lock, or undefined if it is taken. */
export function tryLock(file: string): (() => void) | undefined {
  createPrivateFile(file);
  const database = new Connection();
  try {
    database.exec(`${attachSql(file)}; PRAGMA db.journal_mode = MEMORY; BEGIN EXCLUSIVE`);
  } catch (error) {
    database.close();
    if (isBusy(error)) return undefined;
    throw error;
  }
  return () => {
    database.exec("ROLLBACK; DETACH db");
    database.close();
  };
}

/** Needs no write access. A file that exists and cannot be tested counts as locked, which is the safer mistake. */
export function isLocked(file: string): boolean {
  const database = new Connection();
  try {
    database.exec(`${attachSql(file, "ro")}; DETACH db`);
    return false;
  } catch {
    return statSync(file, { throwIfNoEntry: false }) !== undefined;
  } finally {
    database.close();
  }
}
