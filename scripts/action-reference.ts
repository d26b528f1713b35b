import type { ActionInfo } from "../guest-types/action.js";
import { propertyPath } from "../guest-types/declarations/property-name.js";
import type { Fabric } from "../host/wiring/fabric-types.js";

/** A Fabric's actions as Markdown: a section for each global, with a table of its actions and their declarations. */
export async function actionReference(fabric: Fabric): Promise<string> {
  const providers = (await fabric.call("tools.providers")) as { name: string; description: string }[];
  const actions = (await fabric.call("tools.list")) as ActionInfo[];
  // Each statement starts at the margin, and the types that an action needs are named after its path.
  const statements = (await fabric.declarations()).split(/\n(?=\w)/);
  const rootOf = (name: string): string => propertyPath(name).split(".")[0] as string;

  const sections = [...new Set(providers.map(({ name }) => rootOf(name)))].map((root) => {
    const rows = actions
      .filter(({ provider }) => rootOf(provider) === root)
      .map(({ ref, risk, description }) => {
        const cell = description.replace(/\s+/g, " ").replaceAll("|", "\\|");
        return `| \`${ref}\` | ${risk} | ${cell} |`;
      });
    const declared = statements.filter((statement) => /^(?:declare )?\w+ ([^\s:$]+)/.exec(statement)?.[1] === root);
    return [
      `## \`${root}\``,
      ...providers.filter(({ name }) => name === root).map(({ description }) => description),
      ["| Action | Risk | What it does |", "|---|---|---|", ...rows].join("\n"),
      ["```ts", ...declared, "```"].join("\n"),
    ].join("\n\n");
  });
  return `${sections.join("\n\n")}\n`;
}
