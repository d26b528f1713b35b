// What the model is shown of the results of discovery. Programs get the schemas.
import type { ActionInfo } from "../../guest-types/action.js";
import { propertyName } from "../../guest-types/declarations/property-name.js";
import { oneLine } from "../../platform/values/clip.js";
import { counted } from "../../platform/values/nearest-name.js";
import type { Signatures } from "./signatures.js";

/** With the closing line and a note or two, a view of signatures stays within 3,000 characters. */
const SIGNATURES_CHARS = 2600;
/** A longer list is shown by name alone. */
const MAX_SIGNATURES = 12;
/** The best match of a search may take this many equal shares of the characters. */
const FIRST_SHARES = 3;
const NAMES_CHARS = 8000;

function signatures(actions: readonly ActionInfo[], maxChars: number, language: Signatures): string[] {
  let charsLeft = maxChars;
  return actions.map((action, index) => {
    const shares = index === 0 ? FIRST_SHARES : 1;
    const signature = language.brief(
      action,
      Math.floor((charsLeft * shares) / (actions.length - index - 1 + shares)) - 1,
    );
    charsLeft -= signature.length + 1;
    return signature;
  });
}

function nameList(names: readonly string[], maxChars: number): string {
  let [count, chars] = [0, 0];
  for (const name of names) {
    chars += name.length + ", ".length;
    if (chars > maxChars) break;
    count++;
  }
  return [...names.slice(0, count), ...(count < names.length ? [`… ${names.length - count} more`] : [])].join(", ");
}

interface Group {
  name: string;
  actions: readonly { name: string }[];
  total?: number;
  description?: string;
  error?: string;
}

export function namesByProvider(groups: readonly Group[], language: Signatures): string {
  const share = Math.max(200, NAMES_CHARS / groups.length);
  const lines = groups.map(({ name, actions, total = actions.length, description, error }) => {
    const names = actions.map((action) => propertyName(action.name));
    const about = description ? ` ${language.commentMark} ${oneLine(description, 100)}` : "";
    const content = error ? `not available: ${oneLine(error, 300)}` : nameList(names, share);
    return `${language.pathOf(name)} (${total}): ${content}${about}`;
  });
  return [...lines, "[tools.search(query) or tools.describe(ref) gives signatures.]"].join("\n");
}

const MORE = "[Calls are async. tools.describe(ref) gives one in full.]";

export function listView(actions: readonly ActionInfo[], language: Signatures): string {
  if (actions.length === 0) return "No actions match. tools.list() names them all.";
  if (actions.length <= MAX_SIGNATURES) return [...signatures(actions, SIGNATURES_CHARS, language), MORE].join("\n");
  const groups = new Map<string, ActionInfo[]>(actions.map(({ provider }) => [provider, []]));
  for (const action of actions) groups.get(action.provider)?.push(action);
  return namesByProvider(
    [...groups].map(([name, own]) => ({ name, actions: own })),
    language,
  );
}

/** The best matches have signatures, and the rest only their names. */
export function searchView(actions: readonly ActionInfo[], language: Signatures): string {
  if (actions.length <= MAX_SIGNATURES) return listView(actions, language);
  const others = actions.slice(MAX_SIGNATURES).map(({ ref }) => language.pathOf(ref));
  const rest = `And ${counted(others.length, "other")}: ${nameList(others, 400)}`;
  return [...signatures(actions.slice(0, MAX_SIGNATURES), SIGNATURES_CHARS - rest.length, language), rest, MORE].join(
    "\n",
  );
}
