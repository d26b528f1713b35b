// Reads a saved chain, `*.chain.md`. Only its front matter counts; the body is notes for people.
import { Type } from "@sinclair/typebox";
import { Fields } from "../../../guest-types/fields.js";
import { planChain, stepsOf } from "../composition/chain-plan.js";
import { Chain, WITH_STEP } from "../model/steps.js";
import { type Definition, wideningFields } from "./definition.js";
import type { YamlSource } from "./yaml-source.js";

const { steps, synthesize } = Chain.properties;
const Text = Type.Optional(Type.String());
const Header = Fields({ name: Text, description: Text, steps, synthesize }, WITH_STEP);

export function readChainFile(blank: Definition, yaml: YamlSource): Definition {
  const { name = blank.name, description = "", ...chain } = yaml.validate(Header, yaml.read());
  const all = stepsOf(planChain({ ...chain, input: "" }, (keys, problem) => yaml.errorAt(keys, problem)));
  return {
    ...blank,
    name,
    description: description.trim(),
    chain,
    untrusted: [...new Set(all.flatMap(({ request }) => wideningFields(request)))],
    uses: all.flatMap(({ request: { agent }, keys }) =>
      agent === undefined ? [] : { name: agent, location: yaml.locationOf(keys) },
    ),
  };
}
