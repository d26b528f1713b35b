// What to write in place of a name that is not defined.
import type { Surface } from "../../../platform/declarations/sample.js";
import { nearestName } from "../../../platform/values/nearest-name.js";
import type { UnknownName } from "./analysis.js";

const NOT_JAVASCRIPT = "The code must be Python, not TypeScript or JavaScript";

const SUBSTITUTES: [RegExp, string][] = [
  [/^true$/, "Write True."],
  [/^false$/, "Write False."],
  [/^(?:null|undefined|nil|none)$/, "Write None."],
  [/^console$/, `${NOT_JAVASCRIPT}: use print, and \`return\` the result.`],
  [/^JSON$/, `${NOT_JAVASCRIPT}: use json.loads and json.dumps.`],
  [/^Promise$/, `${NOT_JAVASCRIPT}: use asyncio.gather.`],
  [/^(?:Math|Object|Array|String|Number|Date|RegExp|Error|Buffer|parseInt|require|setTimeout)$/, `${NOT_JAVASCRIPT}.`],
  [/^(?:fetch|requests|httpx)$/, "Use `await http.request(url)`."],
  [/^(?:__file__|__dirname|process)$/, "Relative paths start at the workspace; use pi.bash for the environment."],
  [/^(?:strings|payload)$/, "Payloads are read as π.key."],
  [/^mcp$/, "No MCP server is available. The user can add one, or allow a project's with `fabric-exec trust`."],
  [/^json\.parse$/, "Use json.loads."],
  [/^json\.stringify$/, "Use json.dumps."],
];

export function explainUnknownName(unknown: UnknownName, surface: Surface): string {
  const { name, module, isCalled, isUnassigned, advice, near } = unknown;
  if (isUnassigned) return `\`${name}\` has no value yet. ${advice}`;
  const whole = module ? `${module}.${name}` : name;
  const action = isCalled ? surface.pathOfBareName(name, true) : undefined;
  const nearest = nearestName(name, module ? near : [...near, ...surface.roots]);
  const fix =
    SUBSTITUTES.find(([pattern]) => pattern.test(whole))?.[1] ??
    advice ??
    (action && `Use ${action}.`) ??
    (nearest && `Did you mean "${nearest}"?`) ??
    (module ? "" : "Define it first: nothing is kept from earlier programs.");
  return `\`${whole}\` is not defined. ${fix}`.trimEnd();
}
