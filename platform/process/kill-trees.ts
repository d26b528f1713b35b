// A signal to a group misses the processes that have left it, as under GNU `timeout`, `set -m` or `setsid`.
import { once } from "node:events";
import { setImmediate } from "node:timers/promises";
import { within } from "../async.js";
import { spawnProcess } from "./spawn.js";
import { THREAD_ID } from "./thread-id.js";

const TIMEOUT_MS = 5000;

/**
 * Defines `kill_trees`, which takes the ids of group leaders, and markers. It kills each process that is in such a group
 * or session, has such a marker in its environment, or descends from one that does. They are stopped first, so that none
 * can fork unseen. It is shell code because the reaper runs it after the host has died.
 */
export const KILL_TREES = String.raw`
processes() {
  if [ -r /proc/self/stat ]; then
    [ -z "$markers" ] || grep -lF $markers /proc/[0-9]*/environ
    grep -aH '' /proc/[0-9]*/stat
  else
    # The list is complete before grep starts, which would otherwise find its own arguments.
    [ -n "$markers" ] && listed=$(ps axeww -o pid= -o command=) &&
      printf '%s\n' "$listed" | grep -aF $markers | awk '{ print "/proc/" $1 "/environ" }'
    ps -A -o pid= -o ppid= -o pgid= | sed 's|^ *\([0-9]*\)|/proc/\1/stat:) S|'
  fi
}
members() {
  processes 2>/dev/null | awk -v leaders="$leaders " '
    { split($0, path, "/"); pid = path[3] }
    path[4] == "environ" { member[pid] = 1; next }
    { sub(/.*\) ./, ""); parent[pid] = $1 }
    index(leaders, " " $2 " ") || index(leaders, " " $3 " ") { member[pid] = 1 }
    END {
      do {
        grew = 0
        for (pid in parent) if (!(pid in member) && (parent[pid] in member)) grew = member[pid] = 1
      } while (grew)
      for (pid in member) print pid
    }' | sort
}
kill_trees() {
  leaders= markers= last= stopped=
  for name; do case $name in [0-9]*) leaders="$leaders $name" ;; *) markers="$markers -e $name=" ;; esac; done
  for round in 1 2 3 4 5; do
    found=$(members)
    [ "$found" = "$last" ] && break
    kill -s STOP $found
    last=$found stopped="$stopped $found"
  done
  kill -s KILL $stopped
  for group in $leaders; do kill -s KILL -- "-$group"; done
}`;

let markers = 0;

/** The name of a variable that tells a command's processes from all others, even after a double fork. */
export function newMarker(): string {
  return `FABRIC_COMMAND_${THREAD_ID}_${++markers}`;
}

let batch: { names: (number | string)[]; done: Promise<void> } | undefined;

async function search(names: (number | string)[]): Promise<void> {
  await setImmediate();
  batch = undefined;
  const args = ["-c", `${KILL_TREES}\nkill_trees "$@"`, "sh", ...names.map(String)];
  await within(once(spawnProcess("/bin/sh", args, { stdio: "ignore", env: {}, detached: true }), "exit"), TIMEOUT_MS);
}

/** Calls in one turn of the event loop share a search. It never rejects, so the caller should kill the groups as well. */
export function killTrees(leadersAndMarkers: (number | string)[]): Promise<void> {
  if (!batch) {
    const names: (number | string)[] = [];
    batch = { names, done: search(names).catch(() => {}) };
  }
  batch.names.push(...leadersAndMarkers);
  return batch.done;
}
