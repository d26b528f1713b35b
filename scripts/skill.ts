import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Provider } from "../guest-types/action.js";
import { Compactions } from "../host/pi-extension/compact.js";
import { withModels } from "../providers/extensions/models.js";
import { actionReference } from "./action-reference.js";
import { withBuiltFabric } from "./built-fabric.js";

// Pi's list of skills would cost 600 characters on every turn. The tool's description gives this file's path instead.
const INTRODUCTION = `---
name: fabric-exec
description: The full reference for fabric_exec programs, with every action's signature.
disable-model-invocation: true
---

# Writing \`fabric_exec\` programs

A program is the body of an async TypeScript function. It is type-checked, then runs in a sandbox with no imports or
\`fs\`. You see only what it returns; \`print\` and \`console\` go to the user's logs.

\`\`\`ts
const hits = await pi.grep("timeout", "src", { context: 2 });
await pi.edit("src/config.ts", "timeout = 5", "timeout = 30");
const tests = await pi.bash("npm test", { settle: true, timeout: 120 });
return { hits, passed: tests.ok, end: tests.output.slice(-500) };
\`\`\`

- Search first, then read a range. A program gets all of a result. If you return it as it came, you are shown a capped view of it;
  \`full: true\` lifts the cap. Paths in results are from the workspace, and work in any call.
- Await every call. Use \`Promise.all\` for independent ones.
- Put multi-line or quote-heavy text in \`payloads\`, and read it as \`π.key\`. Commands have no stdin: pass data in \`args\`, \`env\` or a file.
- A failed call throws an error with a \`code\`. What ran before it stands: fix the program and pass \`resume\` with the run's id, and
  finished calls are not repeated. \`runs.undo\` takes back a run's changes to files, in a Git workspace also a command's.
- \`background: true\` returns at once, and the result arrives as a message.
- Other extensions' tools are \`extensions.<tool>(args)\` and give \`{text, content, details}\`. MCP tools are
  \`mcp.<server>.<tool>(args)\` and give \`{text, content, structuredContent}\`. Both throw on an error result. \`tools.search\` finds
  them, and \`tools.describe\` gives their schemas.

`;

/** Writes Pi's skill from the actions of the library that has just been built in `dist`. */
export async function writeSkill(dist: string): Promise<void> {
  const adapt = (provider: Provider): Provider =>
    provider.name === "tools" ? withModels(provider, () => []) : provider;
  const text =
    INTRODUCTION + (await withBuiltFabric({ adapt, hostProviders: [new Compactions().provider] }, actionReference));
  await mkdir(join(dist, "skills/fabric-exec"), { recursive: true });
  await writeFile(join(dist, "skills/fabric-exec/SKILL.md"), text);
}
