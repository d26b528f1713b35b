// A definition's file with some traits changed. Its comments and other keys stay.
import { type Document, isMap } from "yaml";
import type { Traits } from "../model/definitions.js";
import { invalidRequest } from "../policy/validate-request.js";
import { YAML_FILE } from "./file-cache.js";
import { decodeFile } from "./markdown.js";
import { headerKey, partsOf } from "./markdown-agent.js";
import { YamlSource } from "./yaml-source.js";

const LAYOUT = { lineWidth: 0, flowCollectionPadding: false };

function documentOf(path: string, text: string): Document {
  const sheet = new YamlSource(path, text.trimStart());
  // A file that cannot be read may hold what its author wants to keep.
  sheet.read();
  return sheet.document;
}

function revisedMarkdown(path: string, text: string, name: string, { systemPrompt, ...traits }: Traits): string {
  const { head, body } = partsOf(path, text);
  const document = documentOf(path, head);
  const keys = isMap(document.contents) ? document.contents.items.map(({ key }) => `${key}`) : [];
  const spelled = (wanted: string): string => keys.find((key) => headerKey(key) === wanted) ?? wanted;
  for (const [trait, value] of Object.entries({ name, ...traits })) {
    const key = spelled(trait);
    if (document.get(key) !== value) document.set(key, document.createNode(value));
    // These would win over the new value.
    if (trait !== "name" && document.hasIn(["runtimes", "fabric", trait]))
      document.deleteIn(["runtimes", "fabric", trait]);
    if (trait === "thinking") document.delete(spelled("effort"));
  }
  if (systemPrompt !== undefined && document.hasIn(["runtimes", "fabric", "systemPrompt"]))
    document.deleteIn(["runtimes", "fabric", "systemPrompt"]);
  return `---\n${document.toString(LAYOUT)}---\n\n${systemPrompt ?? body}`.trimEnd().concat("\n");
}

function revisedYaml(path: string, text: string, traits: Traits): string {
  const document = documentOf(path, text);
  const isLegacy = document.has("model");
  const places: Partial<Record<string, string[]>> = {
    description: ["description"],
    tools: ["tools"],
    subagents: ["subagents"],
    model: isLegacy ? ["model", "name"] : ["ai", "model"],
    thinking: [isLegacy ? "model" : "ai", "thinking_level"],
    systemPrompt: ["system_instructions", "content"],
  };
  for (const [trait, value] of Object.entries(traits)) {
    const place = places[trait];
    if (!place) throw invalidRequest(`${path} is a YAML agent, which has no \`${trait}\`.`, 'Use scope: "session".');
    // A block whose lines are all commented out is no mapping.
    if (place.length > 1 && !isMap(document.get(place[0]))) document.set(place[0], document.createNode({}));
    document.setIn(place, document.createNode(value));
  }
  return document.toString(LAYOUT);
}

export function revised(path: string, before: Buffer | undefined, name: string, traits: Traits): Buffer {
  const text = before ? decodeFile(before, path) : "";
  const after = YAML_FILE.test(path) ? revisedYaml(path, text, traits) : revisedMarkdown(path, text, name, traits);
  return Buffer.from(before?.includes("\r\n") ? after.replace(/\r?\n/g, "\r\n") : after);
}
