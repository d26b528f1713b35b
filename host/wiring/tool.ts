// `fabric_exec` as a model sees it, defined once for every adapter. Each character here is sent on every turn.
import { type ImagePart, RISKS } from "../../guest-types/action.js";
import { inlineArrayOf, propertiesOf, type SchemaObject, withoutAnnotations } from "../../guest-types/json-schema.js";
import type { Kernel, Wording } from "../../guest-types/kernels.js";
import { TOOL_NAME } from "../../guest-types/tool-name.js";
import { inBoth, spell, textIn } from "../../platform/declarations/wording.js";
import { oneLine } from "../../platform/values/clip.js";
import type { Modes } from "../gate/approval/modes.js";
import { ExecInputSchema } from "../model/input.js";
import type { ProviderEntry } from "../registry/provider-entry.js";
import type { RegisteredAction } from "../registry/registered-action.js";
import type { Registry } from "../registry/registry.js";
import { ownSignatures } from "./own-signatures.js";

/** The space for the line on the sandbox, and for naming the providers that `USAGE` does not cover. */
const PROVIDER_BUDGET_CHARS = 330;
/** The limit on a cut list of action names, which only has to show what kind of actions there are. */
const MAX_PART_LIST_CHARS = 200;

export interface ToolDefinition {
  name: string;
  description: string;
  inputSchema: SchemaObject;
}

type ActionTest = (action: RegisteredAction) => boolean;

export type ToolContent = { type: "text"; text: string } | ImagePart;

/** Options that few programs need, or that another sentence covers. */
const UNLISTED_OPTIONS = ["full", "overwrite", "encoding", "description", "unconfined"];

/**
 * Lines of the description. A phrase is left out if any action in its key is, and `$` stands for the first one's
 * signature.
 */
const USAGE: { lead?: string | Wording; phrases: Record<string, string | Wording>; end?: string | Wording }[] = [
  {
    lead: 'These give one string, "" if nothing matches: ',
    phrases: {
      "pi.read": "$",
      "pi.grep": "$, by regex, as `path:12: text`",
      "pi.find": "$, by glob",
      "pi.ls": "$, folders end in /",
    },
    end: inBoth(
      ". Paths are from the workspace. Searches skip what git ignores. Programs get it all; you see a long one cut unless {full: true}.",
      ". Searches skip what git ignores. Programs get it all; you see a long one cut unless full=True.",
    ),
  },
  {
    lead: inBoth("These give {ok, output}: ", "These give a dict {ok, output}: "),
    phrases: {
      "pi.write": "$",
      "pi.edit": inBoth(
        "$ or ({path, edits: [{oldText, newText}]}), where oldText occurs once unless `all`",
        "$ or edits=[{oldText, newText}], where oldText occurs once unless `all`",
      ),
      "pi.move": "$",
      "pi.copy": "$",
      "pi.remove": "$",
    },
  },
  {
    phrases: {
      "pi.bash": inBoth(
        '$ gives {ok, output}, also .stdout and .stderr if you read them; a nonzero exit throws unless `settle`; args are "$1"…; timeout is in seconds',
        '$ gives r["ok"], "output", "stdout", "stderr"; a nonzero exit raises unless `settle`; args are "$1"…; timeout in seconds',
      ),
      "tasks.watch tasks.wait tasks.get tasks.stop pi.bash": inBoth(
        "`background` gives details.taskId for tasks.watch(id, text), wait, get, stop (kills it all)",
        '`background` gives r["details"]["taskId"] for tasks.watch(id, text), wait, get, stop',
      ),
      "pi.powershell": "$",
    },
  },
  {
    phrases: {
      "pi.exists": "$",
      "pi.stat": "$ gives {type, size, mtimeMs}",
      "store.set store.get": "$ and get(key) keep JSON for later",
      "runs.undo": "runs.undo() reverts the last file changes, even by commands",
    },
  },
];

const SANDBOX_LINE =
  "Commands share a private localhost and /tmp, see no internet or other processes, and cannot write .git; {unconfined: true} asks the user.";

/** The lines before and after those on actions. */
const FRAME: Record<
  Kernel,
  (traits: Record<"isNative" | "hasHttp" | "hasPi", boolean>) => [opening: string, closing: string]
> = {
  typescript: ({ hasHttp }) => [
    `Run a TypeScript program, with no imports or fs. You see only what it returns, not its logs, so do many steps at once and return little. Await every call; Promise.all independent ones.`,
    `Put multi-line or quote-heavy text in \`payloads\`, as π.key. Globals: ${hasHttp ? "fetch, " : ""}YAML, TOML, Buffer, crypto.subtle.`,
  ],
  python: ({ isNative, hasHttp, hasPi }) => [
    `Run Python with top-level await and return. ${isNative ? `Any import works${hasPi ? ", but only pi.* changes can be undone" : ""}.` : `Stdlib only${hasPi ? "; for open, os and subprocess use pi.*" : ", with no files or processes"}.`} You see only what it returns, not prints, so do many steps at once and return little. Await every call; asyncio.gather independent ones.`,
    `Put long or quote-heavy text in \`payloads\`, as π.key.${hasHttp ? " http.request(url, *,method,headers,json) gives {status, body}." : ""}`,
  ],
};

/** A signature such as `grep(pattern, path?, {glob,limit})`, where all within the braces, or after a `*`, is optional. */
function signature({ path, definition: { input, positional = [] } }: RegisteredAction, kernel: Kernel): string {
  const { required = [] } = input as SchemaObject;
  const inline = inlineArrayOf(input);
  const bare = positional.filter((field) => field !== "limit");
  const isRequired = (field: string): boolean =>
    required.includes(field) || (inline?.item.required ?? []).includes(field);
  const options = propertiesOf(input)
    .map(([field]) => field)
    .filter((field) => !bare.includes(field) && field !== inline?.key && !UNLISTED_OPTIONS.includes(field));
  const fields = bare.map((field) => (isRequired(field) ? field : `${field}?`));
  const named = kernel === "python" ? `*,${options.join(",")}` : `{${options.join(",")}}`;
  return `${path}(${[...fields, ...(options.length > 0 ? [named] : [])].join(", ")})`;
}

function usageLines(actionOf: (ref: string) => RegisteredAction | undefined, kernel: Kernel): string[] {
  return USAGE.flatMap(({ lead = "", phrases, end = "." }) => {
    const present = Object.entries(phrases).flatMap(([refs, phrase]) => {
      const [action, ...others] = refs.split(" ").map(actionOf);
      return action && others.every(Boolean)
        ? textIn(kernel, phrase).replace("$", () => signature(action, kernel))
        : [];
    });
    return present.length > 0 ? textIn(kernel, lead) + present.join("; ") + textIn(kernel, end) : [];
  });
}

/** As many of the names as there is room for. */
function nameList(names: string[], room: number): string {
  const whole = `.{${names.join(",")}}`;
  if (whole.length <= room) return whole;
  const count = ` (${names.length} actions)`;
  const cut = whole.lastIndexOf(",", Math.min(room, MAX_PART_LIST_CHARS) - count.length - ",…}".length);
  return cut > 0 ? `${whole.slice(0, cut)},…}${count}` : count;
}

/** A provider that lists its actions on demand is only named, so that the text never changes when it connects. */
function providerLine(entries: ProviderEntry[], budgetChars: number, isOffered: ActionTest): string[] {
  let room = budgetChars;
  const named = entries.filter(({ path }) => {
    const fits = path.length + ", ".length <= room;
    if (fits) room -= path.length + ", ".length;
    return fits;
  });
  const labels = named.map(({ path, lazy, isBuiltIn, byProperty, provider: { description } }, index) => {
    // Few programs use the built-in ones, and `tools.search` finds their actions.
    if (isBuiltIn && !path.includes(".")) return path;
    const names = lazy ? [] : [...byProperty].flatMap(([name, actions]) => (actions.some(isOffered) ? name : []));
    const share = Math.floor(room / Math.min(2, named.length - index));
    const summary = description ? ` (${oneLine(description, 50)})` : "";
    const detail = names.length > 0 ? nameList(names, share) : summary;
    if (detail.length > share) return path;
    room -= detail.length;
    return path + detail;
  });
  return entries.length > 0 ? [`Also: ${labels.join(", ")}${named.length < entries.length ? " and more" : ""}.`] : [];
}

/** Bounds on numbers are left out, since a model rarely passes one, and is told then. */
function inputSchema(kernel: Kernel, hasAgents: boolean): SchemaObject {
  const offered = propertiesOf(ExecInputSchema).filter(([name]) => hasAgents || !name.endsWith("Budget"));
  const fields = offered.map(([name, field]) => {
    const { minimum: _, maximum: __, ...shown } = withoutAnnotations(field) as SchemaObject;
    const isPython = name === "code" && kernel === "python";
    return [name, isPython ? { ...shown, description: "The body of an async Python function." } : shown];
  });
  return { type: "object", properties: Object.fromEntries(fields), additionalProperties: false };
}

function discoveryLines(actionOf: (ref: string) => RegisteredAction | undefined, kernel: Kernel): string[] {
  const finders = ["tools.search(query)", "tools.describe(ref)"].filter((call) => actionOf(call.replace(/\(.*/, "")));
  const phrases = [
    finders.length > 0 && `${finders.join(" and ")} ${finders.length > 1 ? "give" : "gives"} signatures`,
    actionOf("tools.call") && `tools.call(${kernel === "python" ? "ref, args" : "{ref, args}"}) calls by ref`,
  ].filter(Boolean);
  return phrases.length > 0 ? [`${phrases.join("; ")}.`] : [];
}

/** With `limit`, only the actions that it allows are described, and its text says what takes the place of the rest. */
export function toolDefinition(
  registry: Registry,
  { kernel, runtime }: { kernel: Kernel; runtime: string },
  modes: Pick<Modes, "of" | "testsArgumentsOf" | "denialOfProvider">,
  limit?: { allows: ActionTest; text: Wording },
): ToolDefinition {
  // A rule on the arguments may allow some calls of an action that is denied.
  const isDenied: ActionTest = (action) => modes.of(action).mode === "deny" && !modes.testsArgumentsOf(action);
  const isProviderDenied = ({ provider: { name }, root }: ProviderEntry): boolean =>
    (root === "mcp" ? (["network"] as const) : RISKS).every((risk) => modes.denialOfProvider(name, risk));
  const isOffered: ActionTest = (action) => !isDenied(action) && limit?.allows(action) !== false;
  const offeredBy = ({ byName }: ProviderEntry): RegisteredAction[] => [...byName.values()].filter(isOffered);
  const isCovered = ({ path, isBuiltIn }: ProviderEntry): boolean =>
    ["pi", "tools"].includes(path) || (isBuiltIn && ["store", "http", "tasks"].includes(path));
  const others = registry.entries.filter((entry) => !isCovered(entry));
  // A host's own `store`, `http` or `tasks` has actions of its own.
  const actionOf = (ref: string): RegisteredAction | undefined => {
    const isReplaced = others.some(({ path, isBuiltIn }) => !isBuiltIn && ref.startsWith(`${path}.`));
    const action = isReplaced ? undefined : registry.only(ref);
    return action && isOffered(action) ? action : undefined;
  };
  const usable = others.filter((entry) =>
    entry.lazy && !limit ? !isProviderDenied(entry) : offeredBy(entry).length > 0,
  );
  const own = usable.filter((entry) => !entry.isBuiltIn && !entry.lazy && !entry.provider.hasForeignSchemas);
  const signatures = ownSignatures(own.flatMap(offeredBy), kernel);
  const named = signatures.length > 0 ? usable.filter((entry) => !own.includes(entry)) : usable;
  const hasPi = registry.entries.some((entry) => entry.path === "pi" && offeredBy(entry).length > 0);
  const bash = actionOf("pi.bash");
  const sandboxLines = bash && modes.of(bash).confines ? [spell(kernel, SANDBOX_LINE)] : [];
  const [opening, closing] = FRAME[kernel]({
    isNative: runtime === "native",
    hasHttp: !!actionOf("http.request"),
    hasPi,
  });
  const description = [
    opening,
    ...usageLines(actionOf, kernel),
    ...sandboxLines,
    ...signatures,
    ...(limit ? [limit.text[kernel]] : []),
    closing,
    ...providerLine(named, PROVIDER_BUDGET_CHARS - sandboxLines.join().length, isOffered),
    ...discoveryLines(actionOf, kernel),
  ].join("\n");
  const hasAgents = usable.some(({ path }) => path === "agents");
  return { name: TOOL_NAME, description, inputSchema: inputSchema(kernel, hasAgents) };
}

/** An outcome or a late result, as the parts of a tool's answer. */
export function toolContent({ text, images }: { text: string; images: ImagePart[] }): ToolContent[] {
  return [{ type: "text", text }, ...images];
}
