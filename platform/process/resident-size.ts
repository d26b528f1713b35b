// A limit on a process's address space would pass to its children, and break programs that reserve much and use little.
import { readFile } from "node:fs/promises";
import { KiB } from "../../guest-types/limits.js";
import { captureOutput } from "./capture-output.js";
import { systemProgram } from "./windows/programs.js";

const HAS_PROC = process.platform === "linux";
const INTERVAL_MS = HAS_PROC ? 25 : 250;

/** The last field of a row is the size, with the locale's separators, as in "12,345 K". */
async function windowsKibibytes(pid: number): Promise<string | undefined> {
  const args = ["/FI", `PID eq ${pid}`, "/FO", "CSV", "/NH"];
  const { stdout } = await captureOutput(systemProgram("tasklist.exe"), args, {});
  return /"([^"]*)"\s*$/.exec(stdout)?.[1]?.replace(/\D/g, "");
}

async function residentBytes(pid: number): Promise<number> {
  if (process.platform === "win32") return Number(await windowsKibibytes(pid)) * KiB;
  const kibibytes = HAS_PROC
    ? /^VmRSS:\s*(\d+)/m.exec(await readFile(`/proc/${pid}/status`, "utf8"))?.[1]
    : (await captureOutput("/bin/ps", ["-o", "rss=", "-p", `${pid}`], {})).stdout;
  return Number(kibibytes) * KiB;
}

/** Calls `onExceeded` whenever it finds the process larger than the limit. Gives a function that stops watching. */
export function watchResidentSize(pid: number | undefined, limitBytes: number, onExceeded: () => void): () => void {
  if (pid === undefined) return () => {};
  const timer = setInterval(async () => {
    if ((await residentBytes(pid).catch(() => 0)) > limitBytes) onExceeded();
  }, INTERVAL_MS).unref();
  return () => clearInterval(timer);
}
