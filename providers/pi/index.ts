import type { BuiltInProvider } from "../../guest-types/built-in.js";
import { ProcessGroups } from "../../platform/process/process-groups.js";
import { bashShell, powerShell, type ShellSettings } from "../../platform/process/shell.js";
import { taskResumeRules } from "../../platform/tasks/resume.js";
import type { Tasks } from "../../platform/tasks/tasks.js";
import { shellAction } from "./bash.js";
import { edit } from "./edit.js";
import { caveats, sandboxCaveats } from "./facts.js";
import { FILE_ADVICE, fileActions } from "./files/actions.js";
import { find } from "./find.js";
import { grep } from "./grep.js";
import { ls } from "./ls.js";
import { read } from "./read.js";
import { backgroundCaveats } from "./shell/background.js";
import { write } from "./write.js";

export function createPiProvider(settings: ShellSettings, tasks: Tasks): BuiltInProvider {
  const groups = new ProcessGroups();
  const shells = [bashShell(settings), powerShell(settings) ?? []].flat();
  return {
    name: "pi",
    mistakenRoot: "tools",
    description: "Files, search and shell commands.",
    actions: {
      read,
      write,
      edit,
      grep,
      find,
      ls,
      ...Object.fromEntries(shells.map((shell) => [shell.name, shellAction(shell, groups, tasks)])),
      ...fileActions(),
    },
    advice: FILE_ADVICE,
    caveats: (remembered, shown, kernel) => [
      ...caveats(remembered),
      ...sandboxCaveats(remembered, shown),
      ...backgroundCaveats(remembered, tasks, kernel),
    ],
    loadResumeRules: async () => taskResumeRules(tasks),
    close: () => groups.killTrees(),
  };
}
