// Declares actions as a Python stub file.
import type { BuiltInAction } from "../../../guest-types/built-in.js";
import { withOptionalDefaults } from "../../schema/defaults.js";
import { oneLine } from "../../values/clip.js";
import { MAX_DOC_CHARS } from "../schema-to-type.js";
import { hasKnownFields, inputFields, keywordParameters, pythonName } from "./parameters.js";
import { type Notation, PythonTypes } from "./types.js";

const HEADER = `import builtins
from collections.abc import Awaitable
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict, overload

class _Budget:
    total: float
    def spent(self) -> int: ...
    def remaining(self) -> float: ...`;

// In a class with a method named `list`, the bare name would mean that method.
const STUB: Notation = {
  builtIns: "builtins.",
  record(fields, define) {
    const members = fields.map(
      ({ name, type, isRequired }) => `${JSON.stringify(name)}: ${isRequired ? type : `NotRequired[${type}]`}`,
    );
    return define((name) => `${name} = TypedDict("${name}", {${members.join(", ")}})`);
  },
  alias: (name, type) => `${name}: TypeAlias = ${type}`,
};

export interface StubbedAction {
  path: string;
  definition: BuiltInAction<unknown>;
}

function docstring({ description }: BuiltInAction<unknown>): string {
  return `""${JSON.stringify(oneLine(description, MAX_DOC_CHARS))}""`;
}

/** A call starts when it is made, and gives a future, so the methods are not `async`. */
function members(
  name: string,
  action: BuiltInAction<unknown>,
  prefix: string,
): { lines: string[]; definitions: string[] } {
  const adapter = action.helper?.adapter;
  if (adapter === "budget") return { lines: [`${name}: _Budget`], definitions: [] };
  if (adapter === "log") return { lines: [`def ${name}(self, *values: object) -> None: ...`], definitions: [] };
  const input = new PythonTypes(action.input, `${prefix}_In`, STUB);
  const output = new PythonTypes(action.output ?? true, `${prefix}_Out`, STUB);
  const fields = inputFields(action.input, input);
  const result = `Awaitable[${output.write(action.output)}]`;
  const keywords = hasKnownFields(action.input, fields) && keywordParameters(fields, action.positional);
  const self = fields.some((field) => field.name === "self") ? "__self" : "self";
  const def = (...parameters: string[]): string => `def ${name}(${[self, ...parameters].join(", ")}) -> ${result}:`;
  const first = keywords ? def(...keywords.map(([text]) => text)) : def("*args: Any", "**fields: Any");
  const documented = [first, `    ${docstring(action)}`];
  const lines =
    keywords && fields.length > 0
      ? ["@overload", ...documented, "@overload", `${def(`args: ${input.record(fields)}`, "/")} ...`]
      : documented;
  return { lines, definitions: [...input.definitions, ...output.definitions] };
}

/** What has no name in Python is left out. `tools.call` reaches it. */
export function stubActions(
  actions: readonly StubbedAction[],
  shortNames: readonly { name: string; path: string }[],
): string {
  const classes = new Map<string, { name: string; lines: string[] }>();
  const typeNames = new Set<string>();
  const globals: string[] = [];
  const definitions: string[] = [];

  function typeName(segments: string[]): string {
    let name = `_${segments.join("_").replace(/^_+/, "")}`;
    while (typeNames.has(name)) name += "_";
    typeNames.add(name);
    return name;
  }

  function linesOf(segments: string[]): string[] {
    if (segments.length === 0) return globals;
    const known = classes.get(segments.join("."));
    if (known) return known.lines;
    const made = { name: typeName(segments), lines: [] };
    classes.set(segments.join("."), made);
    linesOf(segments.slice(0, -1)).push(`${segments.at(-1)}: ${made.name}`);
    return made.lines;
  }

  for (const { path, definition } of actions) {
    const segments = path.split(".").map(pythonName);
    if (!segments.every((name) => name !== undefined)) continue;
    const action = { ...definition, input: withOptionalDefaults(definition.input) };
    const declared = members(segments.at(-1) as string, action, typeName(segments));
    linesOf(segments.slice(0, -1)).push(...declared.lines);
    definitions.push(...declared.definitions);
  }
  const aliases = shortNames.filter((one) => actions.some(({ path }) => path === one.path));
  return [
    HEADER,
    definitions.join("\n"),
    ...[...classes.values()].map(({ name, lines }) => `class ${name}:\n    ${lines.join("\n    ")}`),
    [...globals, ...aliases.map(({ name, path }) => `${name} = ${path}`)].join("\n"),
  ].join("\n\n");
}

export function stubPayloads(keys: readonly string[]): string {
  const lines = keys.filter((key) => pythonName(key) === key).map((key) => `    ${key}: str`);
  return ["\nclass _Payloads:", lines.join("\n") || "    ...", "", "π: _Payloads", "payloads: dict[str, str]"].join(
    "\n",
  );
}
