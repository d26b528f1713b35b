/** Whoever can write to a file or folder with one of these names can make the user's own tools run commands. */
export const PROTECTED_NAMES = [".git", ".pi", ".claude", ".fabric-exec", ".mcp.json"];

/** It ignores case, as some file systems do. */
export function isProtectedName(name: string): boolean {
  return PROTECTED_NAMES.includes(name.toLowerCase());
}
