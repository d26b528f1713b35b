import { lstatSync } from "node:fs";
import { basename, dirname, isAbsolute, join, sep } from "node:path";
import type { Footprint, Workspace } from "../../guest-types/action.js";
import { errorCode } from "../../guest-types/errors.js";
import { fileResource, pathOfResource } from "../../guest-types/resources.js";
import { absolutePath, realLocation } from "../../platform/fs/paths.js";
import { isSecretByLink } from "../../platform/fs/secret-files.js";
import type { Call } from "../model/call.js";

/** `link` is the path with only its folders resolved. A path below a file is left for the handler to refuse. */
function resolvePath(path: string): { real: string; link: string } {
  try {
    const real = realLocation(path);
    const isLink = real !== path && lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink();
    return { real, link: isLink ? join(realLocation(dirname(path)), basename(path)) : real };
  } catch (error) {
    if (errorCode(error) !== "ENOTDIR") throw error;
    const real = join(resolvePath(dirname(path)).real, basename(path));
    return { real, link: real };
  }
}

/** After a symlink, `..` means one folder to `path.resolve` and another to the system. A handler may use either. */
function interpretationsOf(path: string, workspace: Workspace): string[] {
  const asGiven = isAbsolute(path) ? path : workspace.cwd + sep + path;
  return [absolutePath(path, workspace), ...(path.split(/[\\/]/).includes("..") ? [asGiven] : [])];
}

/** A provider's footprint with real, absolute paths. A write to a symlink counts for the link and for its target. */
export function realFootprint(footprint: Footprint, workspace: Workspace): Footprint {
  const secrets = [...(footprint.secrets ?? [])];
  const realResources = (resource: string, isWrite: boolean): string[] => {
    const path = resource === "fs:*" ? undefined : pathOfResource(resource);
    if (path === undefined) return [resource];
    const depth = /\/\*\*?$/.exec(resource)?.[0] ?? "";
    const resourceOf = (real: string): string =>
      depth ? fileResource(real).replace(/\/$/, "") + depth : fileResource(real);
    return interpretationsOf(path, workspace).flatMap((candidate) => {
      const { real, link } = resolvePath(candidate);
      if (!isWrite && !depth && isSecretByLink(candidate, real)) secrets.push(fileResource(real));
      return isWrite && !depth ? [resourceOf(real), resourceOf(link)] : resourceOf(real);
    });
  };
  const result = { ...footprint };
  for (const access of ["reads", "writes"] as const) {
    const given = footprint[access];
    if (given) result[access] = [...new Set(given.flatMap((resource) => realResources(resource, access === "writes")))];
  }
  return secrets.length > 0 ? { ...result, secrets } : result;
}

/** Computes a call's footprint from the file system as it is now. */
export function updateFootprint(call: Call): void {
  const { workspace } = call.run;
  const definition = call.action?.definition;
  const declared = definition?.footprint?.(call.actionArgs, workspace) ?? { unknown: true };
  call.setFootprint(definition?.hasRealPaths ? declared : realFootprint(declared, workspace));
}
