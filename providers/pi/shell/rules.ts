import type { BuiltInAction } from "../../../guest-types/built-in.js";
import type { ruleTargetsOf } from "./rule-targets.js";

let loaded: typeof ruleTargetsOf | undefined;

/** The members that let rules test a bash command. The parser is loaded on first use. */
export const BASH_RULES: Pick<BuiltInAction<Parameters<typeof ruleTargetsOf>[0]>, "ruleTargets" | "faultOfRule"> = {
  ruleTargets: (args, workspace) =>
    loaded?.(args, workspace) ??
    import("./rule-targets.js").then(({ ruleTargetsOf }) => {
      loaded = ruleTargetsOf;
      return loaded(args, workspace);
    }),
  faultOfRule(text) {
    const unquoted = text.replace(/'[^']*'|"[^"]*"/g, "_");
    if (/ (?:&&|\|\|?) |\S; /.test(unquoted) || /^\w+\+?=\S* \S/.test(unquoted))
      return "Each command of a line, and each assignment, is matched by itself. Write a rule for each.";
    return / [\d&]?>[>&]? ?\S/.test(unquoted) ? "Leave the redirection out: it is judged as a write." : undefined;
  },
};
