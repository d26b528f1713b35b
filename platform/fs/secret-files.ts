import { statSync } from "node:fs";
import { basename } from "node:path";
import { symlinksInPath } from "./paths.js";
import { secrecyOf } from "./protected-names.js";
import { readTextOrEmpty } from "./small-file.js";

/** `ifGone` is the result for a missing file whose name alone does not decide. */
export function isSecretFile(path: string, ifGone = false): boolean {
  const secrecy = secrecyOf(path);
  if (secrecy === false) return false;
  try {
    if (statSync(path).isDirectory()) return false;
  } catch {
    return secrecy === true || ifGone;
  }
  return secrecy === true || secrecy.test(readTextOrEmpty(path));
}

/** Whether a path reaches its file through a symlink that has a secret file's name. A link to an example does not count. */
export function isSecretByLink(absolute: string, real: string): boolean {
  if (absolute === real || /example|sample|template/i.test(basename(real))) return false;
  return [absolute, ...symlinksInPath(absolute)].some((path) => isSecretFile(path));
}
