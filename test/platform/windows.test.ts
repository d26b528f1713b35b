// Runs on any system: the platform, the path rules and the disk are those of a made-up Windows machine.
import { spawn } from "node:child_process";
import { EventEmitter } from "node:events";
import { renameSync as renameOnceSync } from "node:fs";
import { rename as renameOnce } from "node:fs/promises";
import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import { fileResource, pathOfResource, treeResource } from "../../guest-types/resources.js";
import { literalPath } from "../../platform/fs/paths.js";
import { rename, renameSync } from "../../platform/fs/rename.js";
import { ProcessGroups } from "../../platform/process/process-groups.js";
import { bashShell, powerShell } from "../../platform/process/shell.js";
import { spawnProcess } from "../../platform/process/spawn.js";
import { SupervisedProcess } from "../../platform/process/supervise.js";
import { findProgram } from "../../providers/agents/runners/executable.js";
import { asFabricCall } from "../../providers/agents/runners/pi/tool-calls.js";
import { ruleTargetsOf } from "../../providers/pi/shell/rule-targets.js";

const { disk, setPlatform, realPlatform } = vi.hoisted(() => {
  const realPlatform = process.platform;
  const setPlatform = (value) => Object.defineProperty(process, "platform", { value });
  return { disk: new Map(), setPlatform, realPlatform };
});

vi.mock("node:path", async (original) => {
  const { win32 } = await original();
  return { ...win32, default: win32 };
});
vi.mock("node:os", async (original) => ({ ...(await original()), homedir: () => "C:\\Users\\me" }));
vi.mock("node:child_process", () => ({ spawn: vi.fn() }));
vi.mock("node:fs/promises", async (original) => ({ ...(await original()), rename: vi.fn() }));
vi.mock("node:fs", async (original) => ({
  ...(await original()),
  renameSync: vi.fn(),
  accessSync(path) {
    if (!disk.has(path.toLowerCase())) throw new Error("ENOENT");
  },
}));
vi.mock("../../platform/fs/small-file.js", () => ({ readTextOrEmpty: (path) => disk.get(path.toLowerCase()) }));

const SYSTEM = "C:\\Windows\\System32";
const workspace = { cwd: "D:\\work" };
const addFile = (path, ...lines) => disk.set(path.toLowerCase(), lines.join("\r\n"));

beforeEach(() => {
  setPlatform("win32");
  vi.stubEnv("SystemRoot", "C:\\Windows");
  vi.stubEnv("ProgramFiles", "C:\\Program Files");
  spawn.mockImplementation(() => Object.assign(new EventEmitter(), { pid: 40 }));
});

afterEach(() => {
  setPlatform(realPlatform);
  disk.clear();
  vi.unstubAllEnvs();
  vi.resetAllMocks();
});

describe("shells", () => {
  it.each([
    ["C:\\Program Files\\Git\\bin\\bash.exe"],
    ["E:\\Git\\bin\\bash.exe", "E:\\Git\\cmd\\git.exe"],
    ["E:\\Git\\bin\\bash.exe", "E:\\Git\\mingw64\\bin\\git.exe"],
    ["E:\\scoop\\apps\\git\\current\\bin\\bash.exe", "E:\\scoop\\shims\\git.exe"],
    ["E:\\cygwin\\bash.exe"],
  ])("%s comes before WSL's launcher", (bash, git = "") => {
    vi.stubEnv("PATH", `${SYSTEM};E:\\WindowsApps;E:\\Git\\cmd;"E:\\Git\\mingw64\\bin";E:\\scoop\\shims;E:\\cygwin`);
    for (const file of [`${SYSTEM}\\bash.exe`, "E:\\WindowsApps\\bash.exe", bash, git]) addFile(file);
    expect(bashShell({}).invocation("ls").argv[0]).toBe(bash);
  });

  it("without a bash, a command says what to install, and works once that is there", () => {
    const shell = bashShell({});
    expect(() => shell.invocation("ls")).toThrow(/install Git for Windows/);
    addFile("C:\\Program Files\\Git\\bin\\bash.exe");
    expect(shell.invocation("ls").argv[0]).toContain("Git");
  });

  it("WSL's launcher is told which variables to pass on", () => {
    const { env } = bashShell({ shellPath: `${SYSTEM}\\bash.exe` }).invocation("ls", { variables: ["FILE"] });
    expect(env.WSLENV).toMatch(/FABRIC_BASH_SCRIPT:FILE$/);
  });

  it("PowerShell is found off PATH, may run scripts, and writes UTF-8", () => {
    const [old, current] = [
      `${SYSTEM}\\WindowsPowerShell\\v1.0\\powershell.exe`,
      "C:\\Program Files\\PowerShell\\7\\pwsh.exe",
    ];
    addFile(old);
    expect(powerShell({}).invocation("dir").argv).toEqual([
      ...[old, "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-Command"],
      expect.stringMatching(/OutputEncoding.*UTF8.*; dir$/),
    ]);
    addFile(current);
    expect(powerShell({}).invocation("dir").argv[0]).toBe(current);
  });
});

describe("programs", () => {
  const env = { Path: ".;C:\\npm;C:\\node" };
  const TEXT = 'a & b | "c" %PATH%\nd';
  const started = (name, args, options = {}) => {
    spawnProcess(name, args, { env, ...options });
    return spawn.mock.lastCall;
  };
  beforeEach(() => {
    for (const file of ["C:\\node\\node.exe", "C:\\npm\\lib\\cli.js", "C:\\npm\\lib\\cli.exe"]) addFile(file);
  });

  it.each([
    [
      "npm",
      "SET dp0=%~dp0",
      'SET "_prog=%dp0%\\node.exe"',
      'SET "_prog=node"',
      'title x & "%_prog%"  "%dp0%\\lib\\cli.js" %*',
    ],
    ["npx", 'SET "NODE_EXE=node"', 'SET "NPX_CLI_JS=%~dp0\\lib\\cli.js"', '"%NODE_EXE%" "%NPX_CLI_JS%" %*', ""],
    [
      "pnpm",
      '@SET "NODE_PATH=C:\\store"',
      "@SET PATHEXT=%PATHEXT:;.JS;=;%",
      '  node  "%~dp0\\..\\npm\\lib\\cli.js" %*',
      ")",
    ],
  ])("a shim like %s's is bypassed, so any text stays text", (_, ...lines) => {
    addFile("C:\\npm\\pi.cmd", ...lines);
    const file = findProgram({ name: "pi", program: { name: "pi" } }, env);
    expect(file).toBe("C:\\npm\\pi.cmd");
    for (const name of ["pi", file])
      expect(started(name, [TEXT]).slice(0, 2)).toEqual(["C:\\node\\node.exe", ["C:\\npm\\lib\\cli.js", TEXT]]);
  });

  it("a shim of a native program is bypassed", () => {
    addFile("C:\\npm\\claude.cmd", "SET dp0=%~dp0", '"%dp0%\\lib\\cli.exe"   %*');
    expect(started("claude", [TEXT]).slice(0, 2)).toEqual(["C:\\npm\\lib\\cli.exe", [TEXT]]);
  });

  it("another batch file gets quoted arguments, and none that quotes cannot protect", () => {
    addFile("D:\\work\\run.bat", "SET MODE=1", 'node "%~dp0..\\cli.js" %*');
    addFile("D:\\cli.js");
    expect(started("./run", ["a & b", "C:\\", ""], workspace)).toEqual([
      `${SYSTEM}\\cmd.exe`,
      ["/d", "/v:off", "/s", "/c", '""D:\\work\\run.bat" "a & b" "C:\\\\" """'],
      expect.objectContaining({ windowsVerbatimArguments: true }),
    ]);
    for (const text of ['"', "%PATH%", "a\nb"]) expect(() => started("./run", [text], workspace)).toThrow(/batch file/);
    expect(spawn).toHaveBeenCalledOnce();
  });

  it("a variable overrides one that differs only in case", () => {
    const [, , options] = started("x", [], { env: { PATH: "old", TEMP: "old", Path: "new", temp: undefined } });
    expect(options.env).toStrictEqual({ Path: "new", temp: undefined });
  });

  it("a tree is killed from its root, and never by the id of a process that has exited", async () => {
    const groups = new ProcessGroups();
    const gone = new SupervisedProcess("x", [], { env }, groups);
    gone.child.emit("exit", 0, null);
    gone.kill();
    new SupervisedProcess("x", [], { env }, groups).terminate();
    groups.add(44);
    const killed = groups.killTrees();
    for (const { value } of spawn.mock.results) value.emit("exit", 0, null);
    await killed;
    const taskkill = (pid) => `${SYSTEM}\\taskkill.exe /F /T /PID ${pid}`;
    expect(spawn.mock.calls.map(([file, args]) => [file, ...args].join(" "))).toEqual([
      "x",
      "x",
      taskkill(40),
      taskkill(44),
    ]);
  });
});

describe("paths", () => {
  it.each([
    ["~\\.ssh\\id_rsa", "C:\\Users\\me\\.ssh\\id_rsa"],
    ["~/notes", "C:\\Users\\me\\notes"],
    ["/c/Users/me", "C:\\Users\\me"],
    ["/mnt/e/a", "E:\\a"],
    ["/cygdrive/e", "E:\\"],
    ["/code/a", "D:\\code\\a"],
    ["/c/a\\b", "D:\\c\\a\\b"],
    ["src/a.ts", "D:\\work\\src\\a.ts"],
  ])("%s is %s, for a program and for a child", (path, expected) => {
    expect(literalPath(path, workspace)).toBe(expected);
    expect(asFabricCall("read", { path }, workspace.cwd, false).input.path).toBe(expected);
  });

  it("a stream's name cannot stand in for a file's", () => {
    expect(() => literalPath(".npmrc::$DATA", workspace)).toThrow(/NTFS stream/);
  });

  it.each(["C:\\", "C:\\a\\b", "\\\\host\\share\\a"])("a resource gives back %s", (path) => {
    expect([fileResource(path), treeResource(path)].map(pathOfResource)).toEqual([path, path]);
  });

  it("rules see where Git Bash writes, and a program by its plain name", () => {
    const targetsOf = (command) => ruleTargetsOf({ command }, workspace);
    expect(targetsOf("ls > /c/a")).toMatchObject({ writes: ["fs:C:/a"], isOpaque: false });
    expect(targetsOf("ls > /tmp/a").isOpaque).toBe(true);
    expect(targetsOf("ENV.exe RM.exe a").implied).toContain("rm a");
  });
});

it.each([
  ["renameSync", renameSync, renameOnceSync, (work) => work],
  ["rename", rename, renameOnce, (work) => async () => work()],
])("%s is retried for a while if the file is in use, only on Windows", async (_, retried, once, wrap) => {
  const attemptsWith = async (code, failures) => {
    once.mockReset().mockImplementation(
      wrap(() => {
        if (once.mock.calls.length <= failures) throw Object.assign(new Error(code), { code });
      }),
    );
    const error = await (async () => retried("a", "b"))().catch(({ code }) => code);
    return [once.mock.calls.length, error];
  };
  expect(await attemptsWith("EPERM", 2)).toEqual([3, undefined]);
  expect(await attemptsWith("EBUSY", 99)).toEqual([8, "EBUSY"]);
  expect(await attemptsWith("ENOENT", 2)).toEqual([1, "ENOENT"]);
  setPlatform("linux");
  expect(await attemptsWith("EPERM", 2)).toEqual([1, "EPERM"]);
});
