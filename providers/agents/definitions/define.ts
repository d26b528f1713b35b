// Implements agents.define: a definition is kept for the session, or saved as a file.
import { join } from "node:path";
import type { BuiltInContext } from "../../../guest-types/built-in.js";
import { FabricError } from "../../../guest-types/errors.js";
import { covers, fileResource } from "../../../guest-types/resources.js";
import { diffBytes } from "../../../platform/diff/text-diff.js";
import { changeFile, currentFile } from "../../../platform/fs/change-file.js";
import { realLocation } from "../../../platform/fs/paths.js";
import type { AgentDependencies } from "../dependencies.js";
import type { AgentAttributes, DefineInput, DefinitionInfo, FileScope } from "../model/definitions.js";
import { coreToolNamed } from "../model/request.js";
import { invalidRequest } from "../policy/validate-request.js";
import { blankDefinition, templateProblem, withAttributes } from "./definition.js";
import type { DefinitionStore } from "./definition-store.js";
import { parseDefinition } from "./file-cache.js";
import { folderOf, writesDefinition } from "./folders.js";
import { infoOf } from "./listing.js";
import { lookUp, requireDefinition } from "./look-up.js";
import { updatedFile } from "./update-file.js";

export class Definer {
  constructor(
    private readonly store: DefinitionStore,
    private readonly services: AgentDependencies,
  ) {}

  async define({ name, scope = "session", ...given }: DefineInput, context: BuiltInContext): Promise<DefinitionInfo> {
    const { session } = this.store;
    const before = await this.store.all();
    for (const other of given.subagents ?? []) if (other !== name) requireDefinition(before, other, "agent");
    if (scope === "session") {
      const attributes = this.#attributes(name, given);
      const base = lookUp(before, name, "agent") ?? blankDefinition({ name, scope });
      const problem = templateProblem(withAttributes(base, attributes));
      if (problem) throw invalidRequest(`\`promptTemplate\` ${problem}.`);
      session.set(name, attributes);
    } else {
      const { path, real, plan } = await this.#change(name, scope, given);
      await changeFile(real, path, context, plan);
      session.delete(name);
    }
    const all = await this.store.all();
    const defined = all.find((one) => one.name === name && one.kind === "agent" && one.scope === scope);
    if (!defined) throw new FabricError("file_changed", `Something else changed "${name}" while it was being saved.`);
    return infoOf(defined, all);
  }

  async preview({ name, scope = "session", ...given }: DefineInput): Promise<string | undefined> {
    if (scope === "session") return undefined;
    const { path, real, plan } = await this.#change(name, scope, given);
    const before = (await currentFile(real, path))?.bytes;
    return diffBytes(path, before, plan(before).after);
  }

  /** Merges `given` over the attributes that this session has set before. */
  #attributes(name: string, given: AgentAttributes): AgentAttributes {
    const set = Object.entries(given).filter(([, value]) => value !== undefined);
    const attributes: AgentAttributes = { ...this.store.session.get(name), ...Object.fromEntries(set) };
    if (attributes.tools) attributes.tools = attributes.tools.map((tool) => coreToolNamed(tool) ?? tool);
    return attributes;
  }

  async #change(name: string, scope: FileScope, given: AgentAttributes) {
    const folder = folderOf(this.services, scope);
    const saved = (await this.store.all()).filter((one) => one.scope === scope);
    const { path = join(folder, `${name}.md`), isClaude } = lookUp(saved, name, "agent") ?? {};
    // A new file would hide that one, and so drop its restrictions.
    if (isClaude) throw invalidRequest(`${path} is Claude Code's file.`, `Edit it, or copy it to ${folder} first.`);
    const existing = saved.find((one) => one.path?.toLowerCase() === path.toLowerCase());
    if (existing && existing.name !== name)
      throw invalidRequest(`${existing.path} holds "${existing.name}".`, "Choose another name.");
    const real = realLocation(path);
    if (!writesDefinition(this.services, scope, name).writes?.some((area) => covers(area, fileResource(real))))
      throw invalidRequest(`${path} is a link to ${real}.`, "Edit that file instead.");
    const plan = (before: Buffer | undefined) => {
      const after = updatedFile(path, before, name, this.#attributes(name, given));
      const { definition } = parseDefinition(blankDefinition({ name, scope, path }), path, after);
      if (definition.error !== undefined) throw invalidRequest(`Nothing was saved, since ${definition.error}`);
      return { after, result: infoOf(definition, []), isEdit: true };
    };
    return { path, real, plan };
  }
}
