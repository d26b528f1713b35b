import { dirname } from "node:path";
import { FabricError } from "../../../guest-types/errors.js";
import { readSmallFile } from "../../../platform/fs/small-file.js";
import { listNames } from "../../../platform/values/nearest-name.js";
import { AGENT_LIMITS, requireWithin } from "../model/limits.js";
import type { AgentRequest } from "../model/request.js";
import type { Skill } from "../model/runner.js";
import { decodeFile, splitMarkdown } from "./markdown.js";

export function preloadedNames(skills: AgentRequest["skills"]): string[] {
  if (Array.isArray(skills)) return skills;
  return typeof skills === "object" ? (skills.preload ?? []) : [];
}

function skillText({ name, path }: Skill): string {
  const bytes = readSmallFile(path, AGENT_LIMITS.fileBytes);
  if (!bytes) throw new FabricError("unknown_skill", `The file of the skill "${name}" is missing: ${path}`);
  const { body } = splitMarkdown(decodeFile(bytes, path));
  return `<skill name=${JSON.stringify(name)} folder=${JSON.stringify(dirname(path))}>\n${body}\n</skill>`;
}

/** Splits the skills into those that a child only sees listed, and the texts of those that are preloaded. */
export async function chooseSkills(
  wanted: AgentRequest["skills"],
  available: () => Promise<Skill[]>,
): Promise<{ listed?: Skill[]; texts: string[] }> {
  if (wanted === undefined) return { texts: [] };
  if (wanted === false) return { listed: [], texts: [] };
  const preload = preloadedNames(wanted);
  const inherit = wanted === true || Array.isArray(wanted) || wanted.inherit !== false;
  requireWithin("`skills`", preload.length, "names", AGENT_LIMITS.names);
  const skills = await available();
  const names = skills.map(({ name }) => name);
  const unknown = preload.find((name) => !names.includes(name));
  if (unknown !== undefined) {
    throw new FabricError("unknown_skill", `No skill is named "${unknown}".`, {
      hint: names.length > 0 ? `The skills are ${listNames(names, 50)}.` : "There are no skills.",
    });
  }
  return {
    listed: inherit ? skills.filter(({ name }) => !preload.includes(name)) : [],
    texts: skills.filter(({ name }) => preload.includes(name)).map(skillText),
  };
}
