// Changes some attributes in a definition's file, and keeps its comments and other keys.

import { type Document, isMap } from "yaml";
import { inBoth } from "../../../platform/declarations/wording.js";
import type { AgentAttributes } from "../model/definitions.js";
import { invalidRequest } from "../policy/validate-request.js";
import { YAML_FILE } from "./file-cache.js";
import { decodeFile } from "./markdown.js";
import { headerKey, splitAgentFile } from "./markdown-agent.js";
import { YamlSource } from "./yaml-source.js";

const LAYOUT = { lineWidth: 0, flowCollectionPadding: false };

function documentOf(path: string, text: string): Document {
  const yaml = new YamlSource(path, text.trimStart());
  // `read` throws for a broken file, which must not be overwritten: its author may want its content.
  yaml.read();
  return yaml.document;
}

function updatedMarkdown(path: string, text: string, name: string, changes: AgentAttributes): string {
  const { systemPrompt, ...attributes } = changes;
  const { head, body } = splitAgentFile(path, text);
  const document = documentOf(path, head);
  const keys = isMap(document.contents) ? document.contents.items.map(({ key }) => `${key}`) : [];
  const keyAsWritten = (wanted: string): string => keys.find((key) => headerKey(key) === wanted) ?? wanted;
  for (const [attribute, value] of Object.entries({ name, ...attributes })) {
    const key = keyAsWritten(attribute);
    if (document.get(key) !== value) document.set(key, document.createNode(value));
  }
  // An `effort`, or a value under runtimes.fabric, would override the new value.
  if ("thinking" in attributes) document.delete(keyAsWritten("effort"));
  for (const key of Object.keys(changes))
    if (document.hasIn(["runtimes", "fabric", key])) document.deleteIn(["runtimes", "fabric", key]);
  return `---\n${document.toString(LAYOUT)}---\n\n${systemPrompt ?? body}`.trimEnd().concat("\n");
}

function updatedYaml(path: string, text: string, attributes: AgentAttributes): string {
  const document = documentOf(path, text);
  const isLegacy = document.has("model");
  const keyPaths: Partial<Record<string, string[]>> = {
    description: ["description"],
    tools: ["tools"],
    subagents: ["subagents"],
    model: isLegacy ? ["model", "name"] : ["ai", "model"],
    thinking: [isLegacy ? "model" : "ai", "thinking_level"],
    systemPrompt: ["system_instructions", "content"],
  };
  for (const [attribute, value] of Object.entries(attributes)) {
    const keyPath = keyPaths[attribute];
    if (!keyPath)
      throw invalidRequest(`${path} is a YAML agent, which has no \`${attribute}\`.`, inBoth('Use scope: "session".'));
    // A block whose lines are all commented out parses as null, so it is replaced with a mapping.
    if (keyPath.length > 1 && !isMap(document.get(keyPath[0]))) document.set(keyPath[0], document.createNode({}));
    document.setIn(keyPath, document.createNode(value));
  }
  return document.toString(LAYOUT);
}

export function updatedFile(
  path: string,
  before: Buffer | undefined,
  name: string,
  attributes: AgentAttributes,
): Buffer {
  const text = before ? decodeFile(before, path) : "";
  const after = YAML_FILE.test(path)
    ? updatedYaml(path, text, attributes)
    : updatedMarkdown(path, text, name, attributes);
  return Buffer.from(before?.includes("\r\n") ? after.replace(/\r?\n/g, "\r\n") : after);
}
