// The path arguments of `pi.*`: their aliases, footprints and errors.
import { type Stats, statSync } from "node:fs";
import { Type } from "@sinclair/typebox";
import type { Footprint, Workspace } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import { fileResource } from "../../guest-types/resources.js";
import { absolutePath, lenientLocation, realLocation } from "../../platform/fs/paths.js";
import { isSecretByLink } from "../../platform/fs/secret-files.js";
import { missingPathHint } from "./missing-path.js";

const PATH_ALIASES = [
  "file",
  "filePath",
  "fileName",
  "pathName",
  "absolutePath",
  "fileAbsolutePath",
  "relativePath",
  "targetFile",
  "targetPath",
  "target",
];

const FOLDER_ALIASES = ["dir", "folder", "directory", "dirPath", "folderPath", "directoryPath", "targetDirectory"];

export function PathField(description: string, without: string[] = []) {
  const aliases = [...PATH_ALIASES, ...FOLDER_ALIASES].filter((alias) => !without.includes(alias));
  return Type.String({ description, "x-aliases": aliases });
}

// A footprint must not fail where a folder has become a file: a resumed run may still replay the call.
export function writesFile({ path }: { path: string }, workspace: Workspace): Footprint {
  return { writes: [fileResource(lenientLocation(absolutePath(path, workspace)))] };
}

export function readsFile({ path }: { path: string }, workspace: Workspace): Footprint {
  const absolute = absolutePath(path, workspace);
  const real = lenientLocation(absolute);
  const reads = [fileResource(real)];
  return isSecretByLink(absolute, real) ? { reads, secrets: reads } : { reads };
}

/** Resolves the path that a search, a listing or a command starts from, and fails if it is missing. */
export function searchRoot(
  path: string | undefined,
  workspace: Workspace,
  mustBeFolder: boolean,
): { root: string; stats: Stats } {
  const absolute = absolutePath(path ?? ".", workspace);
  const root = realLocation(absolute);
  const stats = statSync(root, { throwIfNoEntry: false });
  if (!stats) {
    const hint = missingPathHint(absolute, workspace);
    throw new FabricError("ENOENT", `Path not found: ${absolute}${hint ? "." : ""}`, { hint });
  }
  if (!stats.isDirectory() && (mustBeFolder || !stats.isFile()))
    throw new FabricError("ENOTDIR", `Not a directory: ${absolute}`);
  return { root, stats };
}
