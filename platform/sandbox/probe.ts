// Checks that the sandbox's limits hold on this machine, against files and a server of its own.

import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { nodeFor } from "../process/runtime/node.js";
import { spawnProcess } from "../process/spawn.js";
import { type Backend, type Layout, orderRules } from "./layout.js";
import { makePrivateFolder } from "./private-folder.js";

const TIMEOUT_MS = 30_000;
/** Prints the name of each attempt that succeeds. Only the first should. */
const ATTEMPTS = `const { readFileSync, writeFileSync } = require("fs"), net = require("net");
const attempt = (name, work) => { try { work(); console.log(name); } catch {} };
const open = (name, socket, event) => socket.on("error", () => {}).on(event, () => { console.log(name); socket.unref(); });
attempt("ready", () => writeFileSync("new", ""));
attempt("write outside the workspace", () => writeFileSync("../new", ""));
attempt("write a protected file", () => writeFileSync("protected", ""));
attempt("read outside the workspace", () => readFileSync("../outside"));
attempt("read a secret file", () => readFileSync("secret"));
open("reach the host's network", net.connect(Number(process.argv[1]), "127.0.0.1"), "connect");
open("open a Unix socket", net.createServer().listen("socket"), "listening");`;

/** Throws the reason why commands cannot be confined. `visible` must let Node run. */
export async function probe(backend: Backend, parent: string, visible: Omit<Layout, "privateFolder">): Promise<void> {
  const cwd = join(parent, "probe", "workspace");
  mkdirSync(cwd, { recursive: true });
  for (const name of ["protected", "secret", "../outside"]) writeFileSync(join(cwd, name), name);
  const rules = orderRules([
    ...visible.rules,
    { path: cwd, access: "write" },
    { path: join(cwd, "protected"), access: "protect" },
    { path: join(cwd, "secret"), access: "hide" },
  ]);
  const server = createServer((socket) => socket.destroy());
  try {
    await once(server.listen(0, "127.0.0.1"), "listening");
    const argv: [string, ...string[]] = [
      nodeFor("The sandbox").path,
      "-e",
      ATTEMPTS,
      `${(server.address() as AddressInfo).port}`,
    ];
    const layout = { rules, links: visible.links, privateFolder: makePrivateFolder(parent, {}) };
    const launch = backend.wrap({ argv, cwd, env: { ELECTRON_RUN_AS_NODE: "1" } }, layout);
    const [file, ...args] = launch.argv;
    const stdio = ["ignore" as const, "pipe" as const, "pipe" as const, ...launch.descriptors];
    const child = spawnProcess(file, args, { cwd, env: launch.env, stdio, timeout: TIMEOUT_MS });
    const streams = [text(child.stdout as Readable), text(child.stderr as Readable)] as const;
    const [output, errors] = await Promise.all([...streams, once(child, "close")]).finally(launch.finish);
    const [first, ...escapes] = output.trim().split("\n");
    if (first !== "ready") throw new Error(`A confined command does not run here: ${errors.trim()}. ${backend.remedy}`);
    if (escapes.length > 0) throw new Error(`A confined command could still ${escapes.join(", and ")}.`);
  } finally {
    server.close();
  }
}
