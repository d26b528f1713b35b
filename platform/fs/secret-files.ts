import { lstatSync, readlinkSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { secrecyOf } from "../../guest-types/files/protected-names.js";
import { textOfFile } from "./optional-file.js";
import { realLocation } from "./paths.js";

const MAX_LINKS = 40;

/** `ifGone` is the answer for a missing file whose name does not decide. */
export function isSecretFile(path: string, ifGone = false): boolean {
  const secrecy = secrecyOf(path);
  if (secrecy === false) return false;
  try {
    if (statSync(path).isDirectory()) return false;
  } catch {
    return secrecy === true || ifGone;
  }
  return secrecy === true || secrecy.test(textOfFile(path));
}

/** Every symlink that resolving a path follows. */
export function linksOnTheWay(path: string, found: string[] = []): string[] {
  if (path === dirname(path) || found.length > MAX_LINKS) return found;
  linksOnTheWay(dirname(path), found);
  const entry = join(realLocation(dirname(path)), basename(path));
  if (found.includes(entry) || !lstatSync(entry, { throwIfNoEntry: false })?.isSymbolicLink()) return found;
  found.push(entry);
  return linksOnTheWay(resolve(dirname(entry), readlinkSync(entry)), found);
}

/** Whether a path reaches its file through a symlink that has a secret file's name. A link to an example does not count. */
export function isSecretByLink(absolute: string, real: string): boolean {
  if (absolute === real || /example|sample|template/i.test(basename(real))) return false;
  return [absolute, ...linksOnTheWay(absolute)].some((path) => isSecretFile(path));
}
