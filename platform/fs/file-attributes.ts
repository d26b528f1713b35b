// Extended attributes. On Linux they include POSIX ACLs, SELinux labels and file capabilities.
import { createRequire } from "node:module";
import type * as Xattr from "@napi-rs/xattr";
import type { Attributes } from "../../guest-types/files/tree-change.js";
import { tryOr } from "../try-or.js";

/** The kernel derives these attributes from the content, so a copy of them would be wrong. */
const DERIVED = new Set(["security.ima", "security.evm"]);
const ACCESS_ACL = "system.posix_acl_access";

let library: typeof Xattr | null | undefined;

/** Loads the library, or gives null on a platform that it has no build for, such as Windows. */
function xattr(): typeof Xattr | null {
  if (library === undefined) library = tryOr(() => createRequire(import.meta.url)("@napi-rs/xattr"), null);
  return library ?? null;
}

function namesOf(path: string): string[] {
  // Some file systems refuse to list attributes because they have none.
  const names = tryOr(() => xattr()?.listAttributesSync(path), undefined) ?? [];
  return names.filter((name) => !DERIVED.has(name));
}

function attributeOf(path: string, name: string): string | undefined {
  return xattr()?.getAttributeSync(path, name)?.toString("base64");
}

/** Gives undefined unless all of a path's attributes can be read. A symlink is not followed. */
export function readAttributes(path: string): Attributes | undefined {
  const entries = namesOf(path).map((name) => [name, attributeOf(path, name)]);
  return xattr() && entries.every(([, value]) => value !== undefined) ? Object.fromEntries(entries) : undefined;
}

/** Sets exactly these attributes on a path as far as permitted, and returns whether that fully succeeded. */
export function setAttributes(path: string, wanted: Attributes): boolean {
  // A new file may have inherited an ACL from its folder.
  const names = [...new Set([...namesOf(path), ...Object.keys(wanted)])];
  // An ACL also sets the mode, which may then forbid setting the others.
  names.sort((a, b) => Number(a === ACCESS_ACL) - Number(b === ACCESS_ACL));
  let isComplete = true;
  for (const name of names) {
    const value = wanted[name];
    try {
      if (value === undefined) xattr()?.removeAttributeSync(path, name);
      else if (value !== attributeOf(path, name)) xattr()?.setAttributeSync(path, name, Buffer.from(value, "base64"));
    } catch {
      isComplete = false;
    }
  }
  return isComplete;
}
