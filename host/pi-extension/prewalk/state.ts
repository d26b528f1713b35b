// Prewalk's state is kept in Pi's session, since a reload or a resumed session keeps the model that it switched to.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { notify } from "../pi-host.js";

const ENTRY = "fabric-prewalk";
const FORMAT_VERSION = 1;

export type Thinking = ReturnType<ExtensionAPI["getThinkingLevel"]>;

export interface PrewalkState {
  /** The executor, while the session is armed. */
  armed?: { model: string; thinking?: Thinking };
  isDisabled?: boolean;
  /** What to go back to, while the executor has the session. */
  switched?: { to: string; from: string; thinking: Thinking };
}

export const keyOf = (model: ExtensionContext["model"]): string => `${model?.provider}/${model?.id}`;

export function readState({ sessionManager }: ExtensionContext): PrewalkState {
  const entry = sessionManager.getBranch().findLast((one) => one.type === "custom" && one.customType === ENTRY);
  const { version, ...state } = Object(entry?.type === "custom" && entry.data);
  return version === FORMAT_VERSION ? state : {};
}

export function writeState(pi: ExtensionAPI, state: PrewalkState): void {
  pi.appendEntry(ENTRY, { version: FORMAT_VERSION, ...state });
}

/** Gives false if the model is gone, or has no credentials. Pi may change the thinking level with the model. */
export async function selectModel(pi: ExtensionAPI, ctx: ExtensionContext, key: string, thinking: Thinking) {
  const model = ctx.modelRegistry.getAvailable().find((one) => keyOf(one) === key);
  if (!model || !(await pi.setModel(model).catch(() => false))) return false;
  pi.setThinkingLevel(thinking);
  return true;
}

/** Gives the state after the switch back. A model that the user has chosen meanwhile stays. */
export async function switchBack(pi: ExtensionAPI, ctx: ExtensionContext, { switched, ...state }: PrewalkState) {
  if (!switched) return state;
  if (keyOf(ctx.model) === switched.to && !(await selectModel(pi, ctx, switched.from, switched.thinking)))
    notify(
      ctx,
      `Prewalk cannot go back to ${switched.from}, which is not available. Pick a model in /model.`,
      "warning",
    );
  writeState(pi, state);
  return state;
}
