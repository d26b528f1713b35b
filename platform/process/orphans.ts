import { type ChildProcess, spawn } from "node:child_process";
import { KILL_TREES } from "./kill-trees.js";
import { unref } from "./runtime/unref.js";

// This script reads "+name" and "-name" lines until the host's end of the pipe closes, which it does however the host dies,
// then kills the processes of the names still listed.
const REAPER = `${KILL_TREES}
live=" "
while read -r line; do
  case $line in
    +*) live="$live\${line#+} " ;;
    -*) live="\${live%% \${line#-} *} \${live#* \${line#-} }" ;;
  esac
done
[ "$live" = " " ] || kill_trees $live`;

let reaper: ChildProcess | undefined;
let watched = 0;

/** Kills the processes of a group or marker when the host dies, even by SIGKILL. Returns a function that cancels this. */
export function killWithHost(name: number | string | undefined): () => void {
  if (name === undefined || process.platform === "win32") return () => {};
  if (!reaper) {
    reaper = spawn("/bin/sh", ["-c", REAPER], { stdio: ["pipe", "ignore", "ignore"], detached: true, env: {} });
    for (const handle of [reaper, reaper.stdin]) unref(handle?.on("error", () => {}));
  }
  watched++;
  reaper.stdin?.write(`+${name}\n`);
  return () => {
    watched--;
    reaper?.stdin?.write(`-${name}\n`);
  };
}

/** Ends the reaper if it has nothing to watch. */
export async function stopIdleReaper(): Promise<void> {
  if (watched > 0 || !reaper) return;
  const idle = reaper;
  reaper = undefined;
  if (idle.exitCode !== null || idle.signalCode !== null || idle.pid === undefined) return;
  idle.ref();
  await new Promise((resolve) => idle.once("exit", resolve).kill("SIGKILL"));
}
