// Whether a command can run in the sandbox, and what it may touch there.
import type { CommandSandbox, Confinement } from "../../../guest-types/commands.js";
import { errorMessage } from "../../../guest-types/errors.js";
import { covers, fileResource, treeResource } from "../../../guest-types/resources.js";
import type { Call } from "../../model/call.js";
import type { Wait } from "../../model/ports.js";
import type { FilePolicy } from "./file-policy.js";

/** Either what the command may touch, or why it cannot be confined. */
export interface SandboxPlan {
  confinement?: Confinement;
  obstacle?: string;
  /** The obstacle is this machine, not the call. */
  isUnavailable?: boolean;
}

export function isConfinable({ action, isExternal, amendedArgs, args }: Call): boolean {
  return !isExternal && action?.definition.isConfinable?.((amendedArgs ?? args) as never) === true;
}

/** The parts of `roots` that lie in the workspace. */
function within(workspace: string, roots: readonly string[]): readonly string[] | undefined {
  if (roots.some((root) => covers(treeResource(root), fileResource(workspace)))) return undefined;
  return roots.filter((root) => covers(treeResource(workspace), fileResource(root)));
}

export class Confiner {
  #probing: Promise<void> | undefined;
  #probed: { whyUnavailable: string | undefined } | undefined;
  #hasWarned = false;

  constructor(
    readonly sandbox: CommandSandbox | undefined,
    private readonly files: FilePolicy,
    private readonly onNotice: (message: string) => void,
  ) {}

  probe(): Wait {
    if (this.#probed) return undefined;
    this.#probing ??= (this.sandbox?.whyUnavailable() ?? Promise.resolve("This host has none."))
      .catch(errorMessage)
      .then((whyUnavailable) => {
        this.#probed = { whyUnavailable };
      });
    return this.#probing;
  }

  /** A confined command may touch only what the file actions may touch unasked, and of that only `roots` if given. */
  plan(call: Call, roots?: readonly string[]): SandboxPlan {
    if (!isConfinable(call)) return { obstacle: "this call is not confined" };
    const { whyUnavailable } = this.#probed ?? { whyUnavailable: "It has not been probed yet." };
    if (whyUnavailable)
      return { obstacle: `the sandbox is unavailable (${whyUnavailable.replace(/\.$/, "")})`, isUnavailable: true };
    const { files } = this;
    const workspace = files.workspaceOf(call);
    const tree = treeResource(workspace);
    const folders = call.footprint.reads?.length ? call.footprint.reads : [fileResource(call.run.workspace.cwd)];
    if (!folders.every((folder) => covers(tree, folder))) return { obstacle: "its folder is outside the sandbox" };
    if (!files.allows(call, "read")) return { obstacle: "the sandbox cannot ask before a read" };
    const writableRoots = files.allows(call, "write") ? roots && within(workspace, roots) : [];
    const writes = (writableRoots ?? [workspace]).map(treeResource);
    if (files.missingGrant(call, files.aliases.unaliased({ reads: [tree], writes })))
      return { obstacle: "the sandbox holds more than the scope grants" };
    return { confinement: { workspace, ...(writableRoots && { writableRoots }) } };
  }

  /** Tells the user, once, that commands which should be confined are not. */
  warnIfUnavailable({ obstacle, isUnavailable }: SandboxPlan): void {
    if (!isUnavailable || !this.#probed || this.#hasWarned) return;
    this.#hasWarned = true;
    this.onNotice(`Commands are not confined, so those that you approve run with all your rights: ${obstacle}.`);
  }
}
