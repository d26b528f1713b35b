// The sandbox on macOS, where the last rule that matches decides. No Mac has run this yet; the probe guards it.
import { join } from "node:path";
import { type Backend, type Layout, pinnedFolders, type Rule } from "./layout.js";

/** No rule allows the network: macOS has no private loopback, and the shared one leads to the user's own servers. */
const BASE = `(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger"))
(allow file-read* (literal "/" "/dev/random" "/dev/urandom" "/dev/dtracehelper"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null" "/dev/zero") (subpath "/dev/fd"))`;

const CLAUSES: Record<Rule["access"], string> = {
  read: "allow file-read* file-map-executable",
  write: "allow file-read* file-map-executable file-write*",
  protect: "deny file-write* file-link",
  hide: "deny file-read* file-write* file-link",
};

const quoted = (path: string): string => `"${path.replace(/["\\]/g, "\\$&")}"`;

export function seatbeltProfile({ rules, privateFolder }: Layout): string {
  const own = ["home", "tmp"].map((name): Rule => ({ path: join(privateFolder, name), access: "write" }));
  const roots = [...rules, ...own].filter(({ access }) => access === "write").map(({ path }) => path);
  return [
    BASE,
    ...[...rules, ...own].map(({ path, access }) => `(${CLAUSES[access]} (subpath ${quoted(path)}))`),
    ...[...roots, ...pinnedFolders(rules)].map(
      (path) => `(deny file-write-unlink (require-all (literal ${quoted(path)}) (vnode-type DIRECTORY)))`,
    ),
  ].join("\n");
}

export const seatbelt: Backend = {
  remedy: "Seatbelt cannot be nested, so start Fabric outside any other sandbox.",
  privatePaths: (folder) => ({ home: join(folder, "home"), tmp: join(folder, "tmp") }),
  wrap: ({ argv, cwd, env }, layout) => ({
    argv: ["/usr/bin/sandbox-exec", "-p", seatbeltProfile(layout), "--", ...argv],
    cwd,
    env: Object.fromEntries(Object.entries(env).filter(([name]) => !name.startsWith("DYLD_"))),
    descriptors: [],
    finish: () => () => false,
  }),
  close() {},
};
