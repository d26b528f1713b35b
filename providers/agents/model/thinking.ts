import { FabricError } from "../../../guest-types/errors.js";

export const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"] as const;
export type ThinkingLevel = (typeof THINKING_LEVELS)[number];

export interface ThinkingBounds {
  min: ThinkingLevel;
  max: ThinkingLevel;
}

const isBelow = (a: ThinkingLevel, b: ThinkingLevel): boolean =>
  THINKING_LEVELS.indexOf(a) < THINKING_LEVELS.indexOf(b);

export function clampThinking(level: ThinkingLevel, { min, max }: ThinkingBounds): ThinkingLevel {
  if (isBelow(max, level)) return max;
  return isBelow(level, min) ? min : level;
}

/** For a runner that has no level below `lowest` and does not report its default, so that narrowed bounds need a level. */
export function explicitLevel(
  { thinking, thinkingBounds: bounds }: { thinking?: ThinkingLevel; thinkingBounds: ThinkingBounds },
  lowest: ThinkingLevel,
): ThinkingLevel | undefined {
  const isUnbounded = bounds.min === "off" && bounds.max === "max";
  const level = thinking ?? (isUnbounded ? undefined : clampThinking("medium", bounds));
  return level && clampThinking(level, { min: lowest, max: "max" });
}

export function narrowBounds(outer: ThinkingBounds, wanted: Partial<ThinkingBounds> = {}): ThinkingBounds {
  const { min = outer.min, max = outer.max } = wanted;
  if (isBelow(max, min) || isBelow(min, outer.min) || isBelow(outer.max, max)) {
    throw new FabricError(
      "invalid_arguments",
      `The thinking bounds ${min} to ${max} are not a range inside the caller's, ${outer.min} to ${outer.max}.`,
    );
  }
  return { min, max };
}
