// Parses a YAML file or front matter, and reports errors with the line of the key.
import type { Static, TSchema } from "@sinclair/typebox";
import { type Document, isMap, isNode, isScalar, isSeq, Lexer, LineCounter, parseDocument, type YAMLError } from "yaml";
import { errorMessage } from "../../../guest-types/errors.js";
import { isRecord } from "../../../guest-types/json-schema.js";
import { formatBytes } from "../../../guest-types/limits.js";
import { messageOf, pointerOf, type Violation, violationsOf } from "../../../platform/schema/validate.js";
import { foldName } from "../../../platform/values/nearest-name.js";
import { AGENT_LIMITS } from "../model/limits.js";
import { REQUEST_FIELDS } from "../model/request.js";

export type KeyPath = readonly (string | number)[];

/** Parsing blocks the event loop for a time that grows with the tokens. A quoted or block scalar is one token. */
function requireSmall(path: string, text: string): void {
  const { yamlChars, yamlTokens } = AGENT_LIMITS;
  if (text.length > yamlChars) throw new Error(`${path}:1: its YAML is over ${formatBytes(yamlChars)}.`);
  if (text.length <= yamlTokens / 2) return;
  let tokens = 0;
  for (const _ of new Lexer().lex(text))
    if (++tokens > yamlTokens)
      throw new Error(
        `${path}:1: its YAML has over ${yamlTokens.toLocaleString("en")} tokens, which is about 1,000 keys.`,
      );
}

/** Text copied from a web page has no-break spaces in its indentation and after its keys. */
function withPlainSpaces(text: string): string {
  return text.replace(/^[- \u00a0]*(?:\w[\w.-]*:[ \u00a0]+)?/gm, (lead) => lead.replaceAll("\u00a0", " "));
}

/** Picks the most useful of a union's violations: an unknown key, or else the deepest path. */
function mostSpecific(violations: Violation[]): Violation {
  const weight = (violation: Violation): number =>
    (violation.keyword === "additionalProperties" ? 100 : 0) + pointerOf(violation).split("/").length;
  return violations.reduce((best, next) => (weight(next) > weight(best) ? next : best));
}

/** Rewords the validator's messages, which are meant for a program's author, for a file's author. */
function describeViolation(violation: Violation): string {
  const { keyword, params, data } = violation;
  if (keyword === "type" && params.type === "string" && data !== null) return "must be text. Put quotes round it";
  if (keyword === "pattern" && params.pattern === REQUEST_FIELDS.tools.items.pattern)
    return "must be the whole name of one tool, such as bash or mcp.github.get_issue";
  return messageOf(violation, "is not a supported key");
}

function describeSyntaxError({ code, message }: YAMLError): string {
  if (code === "MULTIPLE_DOCS") return "A file holds one agent. Take away this --- line";
  const problem = message.replace(/\.$/, "");
  if (code === "BLOCK_AS_IMPLICIT_KEY") return `${problem}. Put quotes round a value that has ": " in it`;
  // The library has one code, MISSING_CHAR, for many faults, so only its text marks this one.
  return problem.includes("between flow") ? `${problem}. Put quotes round a value that has "{" in it` : problem;
}

function pairOf(node: unknown, wanted: string | number) {
  const isWanted = (key: unknown): boolean => isScalar(key) && foldName(key.source ?? "") === foldName(`${wanted}`);
  return isMap(node) ? node.items.find(({ key }) => isWanted(key)) : undefined;
}

export class YamlSource {
  readonly document: Document;
  readonly #lines = new LineCounter();

  constructor(
    readonly path: string,
    private readonly text: string,
  ) {
    requireSmall(path, text);
    const options = { lineCounter: this.#lines, prettyErrors: false, merge: true, logLevel: "error" } as const;
    this.document = parseDocument(withPlainSpaces(text), options);
  }

  /** The name is available even if the rest of the document is broken. */
  get name(): string | undefined {
    const name = pairOf(this.document.contents, "name")?.value;
    return isScalar(name) && typeof name.value === "string" ? name.value.trim() : undefined;
  }

  /** Gives the document as plain data. Throws unless it is a valid mapping. */
  read(): Record<string, unknown> {
    const [broken] = this.document.errors;
    if (broken) {
      const { line } = this.#lines.linePos(broken.pos[0]);
      const key = /^\s*([\w.-]+)\s*:/.exec(this.text.split("\n")[line - 1] ?? "")?.[1];
      throw new Error(`${this.path}:${line}: ${key ? `${key}: ` : ""}${describeSyntaxError(broken)}.`);
    }
    let data: unknown;
    try {
      data = JSON.parse(JSON.stringify(this.document.toJS() ?? {}));
    } catch (error) {
      throw this.errorAt([], `its aliases cannot be resolved: ${errorMessage(error).split("\n")[0]}`);
    }
    if (!isRecord(data)) throw this.errorAt([], "it must have keys and values, such as `name: reviewer`");
    return data;
  }

  /** Formats a location such as `agents/a.yaml:4: ai.model`. A missing key gets the line of its parent. */
  locationOf(keys: KeyPath): string {
    let node: unknown = this.document.contents;
    let offset = 0;
    for (const key of keys) {
      const pair = pairOf(node, key);
      const start = isSeq(node) ? node.items[Number(key)] : pair?.key;
      if (!isNode(start)) break;
      node = pair ? pair.value : start;
      offset = start.range?.[0] ?? offset;
    }
    return `${this.path}:${this.#lines.linePos(offset).line || 1}:${keys.length > 0 ? ` ${keys.join(".")}` : ""}`;
  }

  errorAt(keys: KeyPath, problem: string): Error {
    return new Error(`${this.locationOf(keys)} ${problem}.`);
  }

  /** Gives `value` if it fits the schema. `keys` is the path of `value` in the document. */
  validate<Schema extends TSchema>(schema: Schema, value: unknown, keys: KeyPath = []): Static<Schema> {
    const violations = violationsOf(schema, value);
    if (!violations) return value;
    const violation = mostSpecific(violations);
    throw this.errorAt([...keys, ...pointerOf(violation).split("/").slice(1)], describeViolation(violation));
  }
}
