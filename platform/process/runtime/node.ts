// The Node that runs Fabric's own scripts. Under Bun, `process.execPath` is no Node, and may be Pi's standalone binary.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter } from "node:path";
import { FabricError } from "../../../guest-types/errors.js";
import { isAtOrBelow, lenientLocation } from "../../fs/paths.js";
import { tryOr } from "../../try-or.js";
import { findExecutable } from "../find-executable.js";

export const IS_BUN = process.versions.bun !== undefined;
const PROBE_TIMEOUT_MS = 30_000;
const MAPS = "/proc/self/maps";

export interface NodeProgram {
  path: string;
  /** Whether the permission model's flag has its stable name. */
  hasPermissionFlag: boolean;
  /** The table of the files that it has loaded, on Linux. */
  maps(): string;
}

/** A `node` on PATH may be a version manager's shim, or Bun's stand-in, so it is asked what it is. */
const PROBE = `const fs = require("fs");
if (!process.versions.bun && process.getBuiltinModule) console.log(JSON.stringify([
  process.execPath,
  process.allowedNodeEnvironmentFlags.has("--permission"),
  fs.existsSync("${MAPS}") ? fs.readFileSync("${MAPS}", "utf8") : "",
]));`;

function probe(file: string): NodeProgram {
  const output = execFileSync(file, ["-e", PROBE], { cwd: homedir(), stdio: "pipe", timeout: PROBE_TIMEOUT_MS });
  const [path, hasPermissionFlag, maps] = JSON.parse(output.toString());
  return { path, hasPermissionFlag, maps: () => maps };
}

/** None is taken from the project, where a program could have written it. */
function nodeOnPath(): NodeProgram | undefined {
  const project = lenientLocation(process.cwd());
  const isInProject = (path: string): boolean =>
    !isAtOrBelow(lenientLocation(homedir()), project) && isAtOrBelow(lenientLocation(path), project);
  for (const folder of (process.env.PATH ?? "").split(delimiter)) {
    const file = findExecutable("node", { PATH: folder });
    const node = file && !isInProject(folder) && !isInProject(file) && tryOr(() => probe(file), undefined);
    if (node) return node;
  }
  return undefined;
}

let found: NodeProgram | undefined = IS_BUN
  ? undefined
  : {
      path: process.execPath,
      get hasPermissionFlag() {
        return process.allowedNodeEnvironmentFlags.has("--permission");
      },
      maps: () => tryOr(() => readFileSync(MAPS, "utf8"), ""),
    };

/** `feature` names what needs it, for the error. */
export function nodeFor(feature: string): NodeProgram {
  found ??= nodeOnPath();
  if (found) return found;
  throw new FabricError("unsupported", `${feature} needs Node. Fabric runs in Bun here, and no Node is on PATH.`, {
    hint: "Install Node 20.19 or later.",
  });
}
