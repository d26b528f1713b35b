// People write front matter as lines of text, which YAML would refuse or cut short.

/** A description, with the indented and blank lines that continue it. */
const DESCRIPTION = /^(description:)((?:[ \t\u00a0].*)?(?:\n+[ \t].*)*)$/gim;
/** A block's header, or a value that is wholly in quotes. */
const DELIMITED = /^(?:[|>][\d+-]{0,2}[ \t]*(?:#.*)?(?:\n|$)|(?:"(?:[^"\\]|\\[\s\S])*"|'(?:[^']|'')*')\s*(?:#.*)?$)/;
const YAML_SYNTAX = /^[^\p{L}\p{N}]|:(?:\s|$)|\s#/u;
const BARE_STAR = /^(tools:[ \t]+)\*[ \t]*$/gim;

/** Puts quotes round a description that needs them, and round `tools: *`. Line numbers stay as they are. */
export function quoteLooseValues(head: string, isKey: (word: string) => boolean): string {
  return head.replace(BARE_STAR, '$1"*"').replace(DESCRIPTION, (whole, key: string, rest: string) => {
    const value = rest.trim();
    if (DELIMITED.test(value) || !YAML_SYNTAX.test(value)) return whole;
    const lines = rest.split("\n").map((line) => line.trim());
    // A key that is indented by mistake must not become text, since it may limit the agent.
    if (lines.slice(1).some((line) => isKey(/^([\w-]+):/.exec(line)?.[1] ?? ""))) return whole;
    return `${key} ${JSON.stringify(lines.filter(Boolean).join(" "))}${"\n".repeat(lines.length - 1)}`;
  });
}
