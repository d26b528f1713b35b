import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Provider } from "../guest-types/action.js";
import type { Kernel } from "../guest-types/kernels.js";
import { Compactions } from "../host/pi-extension/compact.js";
import { withModels } from "../providers/extensions/models.js";
import { pythonSignatures } from "../providers/tools/python-signatures.js";
import { actionReference } from "./action-reference.js";
import { type BuiltProvider, builtProviders } from "./built-fabric.js";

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

const PYTHON_INTRODUCTION = `---
name: fabric-python
description: The full reference for fabric_exec programs in Python, with every action's signature.
disable-model-invocation: true
---

# Writing \`fabric_exec\` programs in Python

A program is the body of an async function. It is checked, then runs in a sandbox with the standard library, and with no files,
processes or network but through actions. You see only what it returns; \`print\` goes to the user's logs.

\`\`\`python
hits = await pi.grep("timeout", "src", context=2)
await pi.edit("src/config.py", "timeout = 5", "timeout = 30")
tests = await pi.bash("pytest -q", settle=True, timeout=120)
return {"hits": hits, "passed": tests["ok"], "end": tests["output"][-500:]}
\`\`\`

- An action takes keyword arguments or one dict, and no function. Write \`from_\` for \`from\`. Results are strings, dicts and lists.
- Search first, then read a range. A program gets all of a result. If you return it as it came, you are shown a capped view of it;
  \`full=True\` lifts the cap.
- Await every call. Use \`asyncio.gather\` for independent ones.
- Put multi-line or quote-heavy text in \`payloads\`, and read it as \`π.key\`. Give a command its data in \`args\`, \`env\` or a file.
- A failed call raises an exception with a \`code\`. After a failure, send the corrected program with \`resume\` and the run's id, and
  finished calls are not repeated. \`runs.undo\` takes back a run's changes to files.
- \`extensions.<tool>(…)\` and \`mcp.<server>.<tool>(…)\` call other extensions' and MCP servers' tools, and give a dict with \`"text"\`.
  \`tools.search\` finds them.

`;

const adapt = (provider: Provider): Provider => (provider.name === "tools" ? withModels(provider, () => []) : provider);

function providersInPi(kernel: Kernel): Promise<BuiltProvider[]> {
  return builtProviders({ adapt, hostProviders: [new Compactions().provider], config: { executor: { kernel } } });
}

async function pythonReference(): Promise<string> {
  const actions = (await providersInPi("python")).flatMap((provider) => provider.actions);
  const { full } = pythonSignatures((ref) => actions.find((action) => action.ref === ref)?.definition);
  return actions.map((action) => `## \`${action.ref}\`\n\n\`\`\`text\n${full(action)}\n\`\`\`\n`).join("\n");
}

/** Writes Pi's skills, one for each language, from the actions of the library that has just been built in `dist`. */
export async function writeSkill(dist: string): Promise<void> {
  const reference = actionReference(await providersInPi("typescript"));
  const skills = {
    "fabric-exec": INTRODUCTION + reference,
    "fabric-python": PYTHON_INTRODUCTION + (await pythonReference()),
  };
  for (const [name, text] of Object.entries(skills)) {
    await mkdir(join(dist, "skills", name), { recursive: true });
    await writeFile(join(dist, "skills", name, "SKILL.md"), text);
  }
}
