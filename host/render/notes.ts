// The notes under a result. Each is there because the result alone would mislead.

import { relative } from "node:path";
import type { BuiltInProvider } from "../../guest-types/built-in.js";
import { errorMessage } from "../../guest-types/errors.js";
import type { Kernel } from "../../guest-types/kernels.js";
import { pathOfResource } from "../../guest-types/resources.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import { listNames } from "../../platform/values/nearest-name.js";
import type { Ending } from "../model/outcome.js";
import type { Run } from "../model/run.js";
import { failureNotes, listCalls } from "./failure.js";

function conflictNotes({ conflicts, id, workspace }: Run): string[] {
  const overlaps = conflicts
    .filter(({ resource }) => resource !== "*")
    .map(({ resource, calls }) => {
      const path = pathOfResource(resource);
      const names = calls.map(({ ref, runId }) => (runId === id ? ref : `${ref} of run ${runId}`));
      return `${names.join(" and ")} on ${path === undefined ? resource : relative(workspace.cwd, path)}`;
    });
  return overlaps.length > 0
    ? [`Conflict: these calls overlapped, and were started in call order: ${listNames([...new Set(overlaps)], 3)}.`]
    : [];
}

function caveatsOf(provider: BuiltInProvider, facts: unknown[], shown: string, kernel: Kernel): string[] {
  try {
    return (facts.length > 0 && provider.caveats?.(facts, shown, kernel).map(String)) || [];
  } catch (error) {
    return [`${provider.name} could not give its warnings about this result: ${errorMessage(error)}`];
  }
}

function* completionNotes(run: Run, value: unknown, shown: string): Steps<string[]> {
  const cancelled = run.calls.filter(({ outcome }) => outcome === "cancelled");
  return [
    ...(value === undefined
      ? ["The program returned nothing. Logs are not shown: `return` what you need to see."]
      : []),
    ...(value === "" ? ["The program returned an empty string."] : []),
    ...[...run.remembered].flatMap(([provider, facts]) => caveatsOf(provider, facts, shown, run.kernel)),
    ...(cancelled.length > 0 ? [`Cancelled after losing a race: ${yield* listCalls(cancelled)}.`] : []),
  ];
}

export function* notesOf(run: Run, { status, value }: Ending, shown: string): Steps<string[]> {
  if (status === "rejected") return [];
  const remarks = [...run.notes].filter((note) => !shown.includes(note));
  const common = [...remarks, ...conflictNotes(run), ...(run.replay ? [yield* run.replay.describe(run.calls)] : [])];
  return status === "completed"
    ? [...(yield* completionNotes(run, value, shown)), ...common]
    : [...common, ...(yield* failureNotes(run))];
}
