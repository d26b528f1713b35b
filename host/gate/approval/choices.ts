// The lasting answers that a question offers. Every prompt presents these, and adds only "once" and "deny".
import { pathOfResource } from "../../../guest-types/resources.js";
import { secrecyOf } from "../../../platform/fs/protected-names.js";
import type { ApprovalChoice } from "../../model/approval.js";
import type { Call } from "../../model/call.js";
import type { RegisteredAction } from "../../registry/registered-action.js";
import type { CallModes } from "./call-modes.js";
import type { RequiredApprovals } from "./denial.js";
import type { GrantedRule } from "./modes.js";

/** A choice, with the rules that it grants if it does not grant the action or an area. */
export interface Offer extends ApprovalChoice {
  rules?: GrantedRule[];
}

/** What a `session` answer covers, if the question is about more than the action itself. */
function areasCovered({ risk, footprint }: Call, { outside, results }: RequiredApprovals): string {
  const areaOf = ({ resource }: { resource: string }): string => {
    const path = pathOfResource(resource);
    if (path === undefined) return JSON.stringify(resource);
    return footprint.secrets?.includes(resource) || secrecyOf(path) ? "that file" : "that folder";
  };
  const areas = [...new Set(outside.map(areaOf))];
  return [
    ...(areas.length > 0 ? [`every ${risk} in ${areas.join(" and ")}`] : []),
    ...new Set(results.map(({ ref }) => `every earlier result of ${ref}`)),
  ].join(" and ");
}

/** A nested provider, such as an MCP server, can be allowed as a whole. */
function patternsFor(call: Call, modes: CallModes): string[] {
  const { provider, definition } = call.action as RegisteredAction;
  if (definition.ruleTargets) return modes.suggestionsFor(call).map((text) => `${call.ref}(${text})`);
  return provider.name.includes(".") && !provider.name.includes("*") ? [`${provider.name}.*`] : [];
}

/** A rule is offered only if this call would run unasked under it. */
export function offersFor(call: Call, required: RequiredApprovals, modes: CallModes, canConfine: boolean): Offer[] {
  const { ref, confinement } = call;
  // No lasting answer would keep the action from asking again.
  if (call.needsApproval) return [];
  const areas = areasCovered(call, required);
  if (areas) return [{ answer: "session", name: "always", covers: areas }];
  const isEnough = (rules: GrantedRule[], isConfined: boolean): boolean => {
    const { mode } = modes.of(call, rules);
    return rules.length > 0 && !required.confirmation && (mode === "allow" || (mode === "sandbox" && isConfined));
  };
  // An answer about a confined command must not let it out of the sandbox later.
  const mode = confinement ? "sandbox" : "allow";
  const rules = patternsFor(call, modes).map((pattern): GrantedRule => ({ pattern, mode }));
  const covers = rules.map(({ pattern }) => pattern).join(" and ") + (confinement ? ", in the sandbox," : "");
  const hasRules = isEnough(rules, confinement !== undefined);
  const inSandbox: GrantedRule[] = [{ pattern: ref, mode: "sandbox" }];
  const { ruleTargets, isApprovedByTarget } = (call.action as RegisteredAction).definition;
  const offers: (Offer | false | undefined)[] = [
    isApprovedByTarget && rules.length > 0 && { answer: "session", name: "always", covers, rules },
    !ruleTargets && { answer: "session", name: "always", covers: `every ${ref}` },
    hasRules && !isApprovedByTarget && { answer: "session-rule", name: ruleTargets ? "always" : "rule", covers, rules },
    hasRules && { answer: "project-rule", name: "project", covers, isSaved: true, rules },
    canConfine &&
      isEnough(inSandbox, true) && {
        answer: "project-sandbox",
        name: "sandbox",
        covers: "commands, in the sandbox,",
        isSaved: true,
        rules: inSandbox,
      },
    ruleTargets && !isApprovedByTarget && !confinement && { answer: "session", name: "every", covers: `every ${ref}` },
  ];
  return offers.filter((offer) => typeof offer === "object");
}
