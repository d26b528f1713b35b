// The provider `subagent` has one action for each named agent.
import { Type } from "@sinclair/typebox";
import type { Actions } from "../../../guest-types/action.js";
import { defineBuiltInAction } from "../../../guest-types/built-in.js";
import { Fields } from "../../../guest-types/fields.js";
import { fillTemplate } from "../composition/chain-plan.js";
import { AgentReport } from "../model/report.js";
import { argKeyOf, type Definition } from "./definition.js";
import { visibleDefinitions } from "./look-up.js";

function subagentAction(definition: Definition) {
  const key = argKeyOf(definition);
  const { name, description, promptTemplate = `{${key}}` } = definition;
  return defineBuiltInAction({
    description: description || `Give a task to the agent "${name}".`,
    risk: "agent",
    positional: [key],
    input: Fields({ [key]: Type.String({ "x-aliases": ["text", "task", "prompt", "input"] }) }),
    output: AgentReport,
    forward: (args) => ({
      ref: "agents.run",
      args: { agent: name, task: fillTemplate(promptTemplate, new Map([[key, `${args[key]}`]])) },
    }),
  });
}

/** The returned function gives the same object until an action changes, so that the registry keeps its declarations. */
export function subagentLister(): (all: Definition[]) => Actions {
  let cacheKey = "";
  let actions: Actions = {};
  return (all) => {
    // A broken file keeps its action, which then reports the error. An unreadable folder is listed under its path.
    const agents = visibleDefinitions(all).filter(({ kind, name, folder }) => kind === "agent" && name !== folder);
    const key = JSON.stringify(agents.map((one) => [one.name, one.description, one.argKey, one.promptTemplate]));
    if (key !== cacheKey)
      actions = Object.fromEntries(agents.toReversed().map((one) => [one.name, subagentAction(one)]));
    cacheKey = key;
    return actions;
  };
}
