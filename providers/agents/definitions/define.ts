// agents.define.
import { join } from "node:path";
import type { CallContext } from "../../../guest-types/action.js";
import { FabricError } from "../../../guest-types/errors.js";
import { covers, fileResource } from "../../../guest-types/resources.js";
import { diffBytes } from "../../../platform/diff/text-diff.js";
import { changeFile, currentFile } from "../../../platform/fs/change-file.js";
import { realLocation } from "../../../platform/fs/paths.js";
import type { AgentDependencies } from "../dependencies.js";
import type { Defining, DefinitionInfo, FileScope, Traits } from "../model/definitions.js";
import { coreToolMeant } from "../model/request.js";
import { invalidRequest } from "../policy/validate-request.js";
import { blankDefinition, faultOfTemplate, withTraits } from "./definition.js";
import type { DefinitionStore } from "./definition-store.js";
import { parseDefinition } from "./file-cache.js";
import { folderOf, writesDefinition } from "./folders.js";
import { infoOf } from "./listing.js";
import { lookUp, requireDefinition } from "./look-up.js";
import { revised } from "./update-file.js";

export class Definer {
  constructor(
    private readonly library: DefinitionStore,
    private readonly services: AgentDependencies,
  ) {}

  async define({ name, scope = "session", ...given }: Defining, context: CallContext): Promise<DefinitionInfo> {
    const { session } = this.library;
    const before = await this.library.all();
    for (const other of given.subagents ?? []) if (other !== name) requireDefinition(before, other, "agent");
    if (scope === "session") {
      const traits = this.#traits(name, given);
      const fault = faultOfTemplate(
        withTraits(lookUp(before, name, "agent") ?? blankDefinition({ name, scope }), traits),
      );
      if (fault) throw invalidRequest(`\`promptTemplate\` ${fault}.`);
      session.set(name, traits);
    } else {
      const { path, real, plan } = await this.#change(name, scope, given);
      await changeFile(real, path, context, plan);
      session.delete(name);
    }
    const all = await this.library.all();
    const defined = all.find((one) => one.name === name && one.kind === "agent" && one.scope === scope);
    if (!defined) throw new FabricError("file_changed", `Something else changed "${name}" while it was being saved.`);
    return infoOf(defined, all);
  }

  async preview({ name, scope = "session", ...given }: Defining): Promise<string | undefined> {
    if (scope === "session") return undefined;
    const { path, real, plan } = await this.#change(name, scope, given);
    const before = (await currentFile(real, path))?.bytes;
    return diffBytes(path, before, plan(before).after);
  }

  /** With what this session has set before. */
  #traits(name: string, given: Traits): Traits {
    const set = Object.entries(given).filter(([, value]) => value !== undefined);
    const traits: Traits = { ...this.library.session.get(name), ...Object.fromEntries(set) };
    if (traits.tools) traits.tools = traits.tools.map((tool) => coreToolMeant(tool) ?? tool);
    return traits;
  }

  async #change(name: string, scope: FileScope, given: Traits) {
    const folder = folderOf(this.services, scope);
    const saved = (await this.library.all()).filter((one) => one.scope === scope);
    const path = lookUp(saved, name, "agent")?.path ?? join(folder, `${name}.md`);
    const holder = saved.find((one) => one.path?.toLowerCase() === path.toLowerCase());
    if (holder && holder.name !== name)
      throw invalidRequest(`${holder.path} holds "${holder.name}".`, "Choose another name.");
    const real = realLocation(path);
    if (!writesDefinition(this.services, scope, name).writes?.some((area) => covers(area, fileResource(real))))
      throw invalidRequest(`${path} is a link to ${real}.`, "Edit that file instead.");
    const plan = (before: Buffer | undefined) => {
      const after = revised(path, before, name, this.#traits(name, given));
      const { definition } = parseDefinition(blankDefinition({ name, scope, path }), path, after);
      if (definition.error !== undefined) throw invalidRequest(`Nothing was saved, since ${definition.error}`);
      return { after, result: infoOf(definition, []), isEdit: true };
    };
    return { path, real, plan };
  }
}
