// Reads a Markdown agent. Other programs read these files too, so an unknown key is only a warning.
import { Type } from "@sinclair/typebox";
import { Fields } from "../../../guest-types/fields.js";
import { isRecord, setOwn } from "../../../guest-types/json-schema.js";
import { normalize } from "../../../platform/schema/normalize.js";
import { foldName, nearestName } from "../../../platform/values/nearest-name.js";
import { AgentAttributes } from "../model/definitions.js";
import { CORE_TOOLS, REQUEST_FIELDS } from "../model/request.js";
import { type Definition, subagentUses, templateProblem, withAttributes } from "./definition.js";
import { quoteLooseValues } from "./loose-values.js";
import { splitMarkdown } from "./markdown.js";
import { preloadedNames } from "./skills.js";
import { removeDisallowed, splitToolList, toolEntries } from "./tool-lists.js";
import type { YamlSource } from "./yaml-source.js";

const MAX_WARNINGS = 50;

const Names = Type.Optional(Type.Array(Type.String()));
const { task: _task, agent: _agent, cwd: _cwd, ...DEFAULTABLE } = REQUEST_FIELDS;
const { systemPrompt: _prompt, ...ATTRIBUTES } = AgentAttributes.properties;
const { skills, readOnly, writableRoots, thinking } = REQUEST_FIELDS;

const Header = Fields({
  name: Type.Optional(Type.String({ pattern: "^\\S(.{0,98}\\S)?$" })),
  ...ATTRIBUTES,
  effort: thinking,
  disallowedTools: Names,
  permissionMode: Type.Optional(Type.String()),
  skills,
  readOnly,
  writableRoots,
  context: Type.Optional(Type.Object({ skills: Type.Optional(Type.Union([Type.Boolean(), Names])) })),
  runtimes: Type.Optional(Type.Object({ fabric: Type.Optional(Fields(DEFAULTABLE)) })),
});
const KEY_BY_ALIAS = new Map<string, string>(
  Object.entries(Header.properties).flatMap(([key, schema]) =>
    [key, ...(schema["x-aliases"] ?? [])].map((name) => [foldName(name), key] as const),
  ),
);
const TOOL_LISTS = ["tools", "disallowedTools"];
const LISTS = [...TOOL_LISTS, "skills", "subagents", "writableRoots"];
/** A typo in one of these keys is an error, since ignoring it would give the agent more than its author meant. */
const RESTRICTING_KEYS = [...TOOL_LISTS, "readOnly", "writableRoots", "permissions", "maxTurns", "runtimes"];
/** These keys are never taken for text. */
const ESSENTIAL_KEYS = ["name", "model", "permissionMode", "subagents", ...RESTRICTING_KEYS];

const typoMessage = (key: string): string => `is not a supported key (did you mean "${key}"?)`;

/** Gives the canonical front-matter key for any of its spellings. */
export function headerKey(given: string): string | undefined {
  return KEY_BY_ALIAS.get(foldName(given));
}

/** Splits off the front matter. Throws if keys outside it would be mistaken for part of the prompt. */
export function splitAgentFile(path: string, text: string): { head: string; body: string } {
  const { head, body, isUnclosed } = splitMarkdown(text);
  if (isUnclosed) throw new Error(`${path}:1: its front matter has no closing --- line.`);
  if (head !== undefined)
    return { head: quoteLooseValues(head, (key) => ESSENTIAL_KEYS.includes(headerKey(key) ?? "")), body };
  // In a file with no --- line, "Tools:" is more likely prose, so only exact keys count.
  const hasDashes = /^---/m.test(body);
  for (const [, given = ""] of body.matchAll(/^([\w-]+):/gm)) {
    if (ESSENTIAL_KEYS.includes((hasDashes && headerKey(given)) || given))
      throw new Error(`${path}:1: its keys must come first, between two --- lines.`);
  }
  return { head: "", body };
}

function normalizeValue(key: string, value: unknown): unknown {
  if (typeof value === "number" && (key === "name" || key === "description")) return `${value}`;
  if (!LISTS.includes(key)) return typeof value === "string" ? value.trim() : (value ?? undefined);
  if (TOOL_LISTS.includes(key)) return toolEntries(value);
  return typeof value === "string" ? value.split(",").flatMap((item) => item.trim() || []) : (value ?? []);
}

/** Other programs' blocks are ignored, but a key that seems meant for `runtimes.fabric` is an error. */
function checkRuntimes(runtimes: Record<string, unknown>, yaml: YamlSource): void {
  for (const key in runtimes) {
    if (Object.hasOwn(DEFAULTABLE, key)) throw yaml.errorAt(["runtimes", key], "belongs under runtimes.fabric");
    if (key !== "fabric" && nearestName(key, ["fabric"])) throw yaml.errorAt(["runtimes", key], typoMessage("fabric"));
  }
}

function headerOf(yaml: YamlSource, warn: (keys: string[]) => void) {
  const header: Record<string, unknown> = {};
  for (const [given, value] of Object.entries(yaml.read())) {
    const key = headerKey(given);
    const meant = key ? undefined : nearestName(given, RESTRICTING_KEYS);
    if (meant) throw yaml.errorAt([given], typoMessage(meant));
    if (key && key in header) throw yaml.errorAt([given], `repeats ${key}`);
    if (key) setOwn(header, key, normalizeValue(key, value));
    else warn([given]);
  }
  if (isRecord(header.context)) for (const key in header.context) if (key !== "skills") warn(["context", key]);
  if (isRecord(header.runtimes)) checkRuntimes(header.runtimes, yaml);
  const { tools, patterns } = splitToolList(header.tools);
  const data = normalize(Header, JSON.parse(JSON.stringify({ ...header, tools })));
  return { header: yaml.validate(Header, data), patterns };
}

export function readMarkdownAgent(blank: Definition, yaml: YamlSource, body: string): Definition {
  const warnings: string[] = [];
  const warn = (keys: string[]): void => {
    if (warnings.length < MAX_WARNINGS) warnings.push(`${yaml.locationOf(keys)} is ignored.`);
  };
  const { header, patterns } = headerOf(yaml, warn);
  const { name = blank.name, effort, disallowedTools, permissionMode, context, runtimes, ...rest } = header;
  // Claude Code's plan mode changes nothing. Its other modes are about approvals, which no definition may loosen.
  const isPlanning = permissionMode?.toLowerCase() === "plan";
  if (permissionMode && !isPlanning) warn(["permissionMode"]);
  const { skills, readOnly = isPlanning || undefined, writableRoots, ...attributes } = rest;
  if (effort && attributes.thinking && effort !== attributes.thinking)
    throw yaml.errorAt(["effort"], "contradicts thinking");
  if (/^(?:inherit)?$/i.test(attributes.model ?? "")) attributes.model = undefined;
  const definition = withAttributes(
    { ...blank, name, warnings },
    { ...attributes, thinking: attributes.thinking ?? effort },
  );
  const problem = templateProblem(definition);
  if (problem) throw yaml.errorAt(["promptTemplate"], problem);

  const request = { ...definition.request, systemPrompt: body, skills, readOnly, writableRoots };
  if (context?.skills !== undefined) {
    const preload = [...preloadedNames(skills), ...preloadedNames(context.skills)];
    request.skills = { preload, inherit: context.skills !== false };
  }
  Object.assign(request, runtimes?.fabric);
  if (disallowedTools?.length) request.tools = removeDisallowed(request.tools ?? CORE_TOOLS, disallowedTools, yaml);
  const toolPatterns = runtimes?.fabric?.tools ? [] : patterns;
  return { ...definition, request, toolPatterns, uses: subagentUses(yaml, attributes.subagents) };
}
