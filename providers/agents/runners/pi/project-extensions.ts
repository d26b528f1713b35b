import { existsSync } from "node:fs";
import { join } from "node:path";
import { readSmallFile } from "../../../../platform/fs/small-file.js";

/** Whether a Pi loads extensions from its project. Pi lists tools and commands, but no extension that has only hooks. */
export function loadsProjectExtensions(context: { cwd: string; isProjectTrusted(): boolean }): boolean {
  const [folder, settings] = [join(context.cwd, ".pi/extensions"), join(context.cwd, ".pi/settings.json")];
  if (!context.isProjectTrusted()) return false;
  if (existsSync(folder)) return true;
  try {
    return /"(?:extensions|packages)"\s*:\s*\[\s*[^\s\]]/.test(readSmallFile(settings)?.toString() ?? "");
  } catch {
    // Pi may have read settings that are refused here, so assume that they load extensions.
    return true;
  }
}
