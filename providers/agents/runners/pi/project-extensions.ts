import { existsSync } from "node:fs";
import { join } from "node:path";
import { readSmallFile } from "../../../../platform/fs/small-file.js";

const LISTS_EXTENSIONS = /"(?:extensions|packages)"\s*:\s*\[\s*[^\s\]]/;

/** Whether a Pi loads extensions from its project. Pi lists tools and commands, but no extension that has only hooks. */
export function loadsProjectExtensions(context: { cwd: string; isProjectTrusted(): boolean }): boolean {
  if (!context.isProjectTrusted()) return false;
  if (existsSync(join(context.cwd, ".pi/extensions"))) return true;
  try {
    return LISTS_EXTENSIONS.test(readSmallFile(join(context.cwd, ".pi/settings.json"))?.toString() ?? "");
  } catch {
    // Pi may have read settings that are refused here, so assume that they load extensions.
    return true;
  }
}
