import type { Footprint, Risk } from "./action.js";

/** What a call may touch. With an unknown footprint, only a call of risk `read` is sure to change nothing. */
export interface Access {
  readonly risk: Risk;
  readonly footprint: Footprint;
}

const FILES = "fs:";
const TREE = "/**";

export function fileResource(realPath: string): string {
  return FILES + (process.platform === "win32" ? realPath.replaceAll("\\", "/") : realPath);
}

export function treeResource(realPath: string): string {
  return fileResource(realPath).replace(/\/$/, "") + TREE;
}

/** The file or folder that a resource names, if any. A drive keeps its `\`, since `C:` is its current folder. */
export function pathOfResource(resource: string): string | undefined {
  const path = resource.startsWith(FILES) ? resource.slice(FILES.length).replace(/\/\*\*?$/, "") || "/" : undefined;
  return process.platform === "win32" ? path?.replace(/^[a-z]:$/i, "$&/").replaceAll("/", "\\") : path;
}

const isTree = (resource: string): boolean => resource.endsWith(TREE);

/** Whether a pattern matches all of a resource: `/**` is any depth, `/*` one level, `<namespace>:*` everything. */
export function covers(pattern: string, resource: string): boolean {
  if (pattern === resource) return true;
  if (!pattern.endsWith("*")) return false;
  if (isTree(pattern)) return `${resource}/`.startsWith(pattern.slice(0, -2));
  const prefix = pattern.slice(0, -1);
  if (!resource.startsWith(prefix)) return false;
  return prefix.endsWith(":") || (prefix.endsWith("/") && !isTree(resource) && !resource.includes("/", prefix.length));
}

export function hasEffect({ risk, footprint }: Access): boolean {
  return (risk !== "read" && !footprint.changesNothing) || (footprint.writes?.length ?? 0) > 0;
}

/** The other projects' resources whose text these calls gave. Whatever is made of that text counts as outside too. */
export function outsideGivenBy(calls: readonly { outcome: string; footprint: Footprint }[]): string[] {
  return [...new Set(calls.flatMap(({ outcome, footprint }) => (outcome === "succeeded" && footprint.outside) || []))];
}

/** Whether the order of two calls could matter, as far as anything is known of them. */
export function mayOverlap(a: Access, b: Access): boolean {
  const mayHitUnknown = (writer: Access, other: Access): boolean =>
    (writer.footprint.unknown === true && writer.risk !== "read" && touchesAnything(other.footprint)) ||
    (other.footprint.unknown === true && (writer.footprint.writes?.length ?? 0) > 0);
  return mayHitUnknown(a, b) || mayHitUnknown(b, a) || contestedResource(a.footprint, b.footprint) !== undefined;
}

export function touchesAnything({ reads, writes, unknown }: Footprint): boolean {
  return unknown === true || (reads?.length ?? 0) + (writes?.length ?? 0) > 0;
}

/** The first resource that one footprint writes and the other reads or writes. */
export function contestedResource(a: Footprint, b: Footprint): string | undefined {
  const clash = (writes: readonly string[] = [], others: readonly string[] = []): string | undefined =>
    writes.find((written) => others.some((other) => covers(written, other) || covers(other, written)));
  return clash(a.writes, b.writes) ?? clash(a.writes, b.reads) ?? clash(b.writes, a.reads);
}
