import type { Usage } from "../../guest-types/usage.js";

export function addUsage(...parts: (Partial<Usage> | undefined)[]): Usage {
  const sum = (key: keyof Usage): number => parts.reduce((total, part) => total + (Number(part?.[key]) || 0), 0);
  const tokens = {
    input: sum("input"),
    output: sum("output"),
    cacheRead: sum("cacheRead"),
    cacheWrite: sum("cacheWrite"),
  };
  return { ...tokens, totalTokens: Object.values(tokens).reduce((a, b) => a + b), cost: sum("cost") };
}

export function subtractUsage(total: Usage, part: Usage): Usage {
  return addUsage(total, Object.fromEntries(Object.entries(part).map(([key, amount]) => [key, -amount])));
}
