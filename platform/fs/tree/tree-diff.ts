// Renders a move, copy or removal as a diff, for an approval and for `runs show`.
import { isUtf8 } from "node:buffer";
import { join, relative } from "node:path";
import type { TreeChange, TreeNode, TreeSide } from "../../../guest-types/files/tree-change.js";
import { LIMITS } from "../../../guest-types/limits.js";
import { diffInSteps } from "../../diff/text-diff.js";
import type { Steps } from "../../scheduler/steps.js";
import { counted } from "../../values/nearest-name.js";
import { concatBuffers } from "../text-bytes.js";

const MAX_SHOWN_FILES = 100;

export function isText(bytes: Buffer): boolean {
  return isUtf8(bytes) && !bytes.includes(0);
}

/**
 * Names the source and the target, and shows the content that is lost: each removed file, and each replaced one
 * against what takes its place. Paths are given from `base`.
 */
export function* treeDiff(
  { kind, path, to, source, replaced }: TreeChange,
  base: string,
  content: (side: TreeSide, node: TreeNode) => Iterable<Buffer>,
): Steps<string> {
  const isFile = ({ type }: TreeNode): boolean => type !== "directory";
  const extent = source[0]?.type === "directory" ? `/ (${counted(source.filter(isFile).length, "file")})` : "";
  const subject = (relative(base, path) || ".") + extent;
  const verb = kind === "move" ? "rename" : kind;
  let diff = to === undefined ? `remove ${subject}\n` : `${verb} from ${subject}\n${verb} to ${relative(base, to)}\n`;

  const lostSide = to === undefined ? "source" : "replaced";
  const lost = (to === undefined ? source : replaced).filter(isFile);
  const incoming = new Map(to === undefined ? [] : source.map((node) => [node.name, node]));
  let bytesLeft = LIMITS.diffBytes;
  function* textOf(side: TreeSide, node: TreeNode | undefined): Steps<Buffer | undefined> {
    if (!node) return Buffer.alloc(0);
    if (node.type !== "file" || node.size > bytesLeft) return undefined;
    bytesLeft -= node.size;
    const bytes = yield* concatBuffers(content(side, node), node.size);
    return isText(bytes) ? bytes : undefined;
  }
  for (const node of lost.slice(0, MAX_SHOWN_FILES)) {
    const name = relative(base, join(to ?? path, node.name));
    const before = yield* textOf(lostSide, node);
    const after = before && (yield* textOf("source", incoming.get(node.name)));
    const shown = after && (yield* diffInSteps(name, before, after));
    const what = node.type === "symlink" ? `a symlink to ${node.target}` : counted(node.size, "byte");
    diff += shown ?? `--- ${name}\n[${to === undefined ? "Removed" : "Replaced"}: ${what}.]\n`;
    yield;
  }
  const more = lost.length - MAX_SHOWN_FILES;
  return more > 0 ? `${diff}[And ${counted(more, "more file")}.]\n` : diff;
}
