// The signatures of a host's own actions, for the tool's description.
import type { Kernel } from "../../guest-types/kernels.js";
import { oneLine } from "../../platform/values/clip.js";
import { pythonSignatures } from "../../providers/tools/python-signatures.js";
import { TYPESCRIPT } from "../../providers/tools/signatures.js";
import type { RegisteredAction } from "../registry/registered-action.js";

const BUDGET_CHARS = 3000;
const MAX_ACTIONS = 100;
/** From the fullest form to the shortest: the space for a call, and for its description. */
const FORMS = [
  [800, 200],
  [400, 60],
  [160, 0],
] as const;

/** One line for each action, in the fullest form in which all fit. There are none if even the shortest does not. */
export function ownSignatures(actions: RegisteredAction[], kernel: Kernel): string[] {
  if (actions.length > MAX_ACTIONS) return [];
  const definitionOf = (ref: string) => actions.find((action) => action.ref === ref)?.declared;
  const language = kernel === "python" ? pythonSignatures(definitionOf) : TYPESCRIPT;
  for (const [callChars, aboutChars] of FORMS) {
    const lines = actions.map(({ info }) => {
      const about = aboutChars > 0 ? oneLine(info.description, aboutChars) : "";
      return language.call(info, callChars) + (about && ` ${language.commentMark} ${about}`);
    });
    if (lines.join("\n").length <= BUDGET_CHARS) return lines;
  }
  return [];
}
