// A command has no terminal and an empty stdin, which already stops most prompts: those of ssh, sudo, npm and pip, for
// instance. These variables stop the rest, such as an editor or a password dialog that opens a window.

/** Git's variable outranks all config. So this editor passes on to one that the command names, with `-c` or a variable. */
function gitEditor(key: string, fallback: string): string {
  const named = `git config --show-scope ${key} 2>/dev/null | sed -n 's/^command.//p' | grep .`;
  return `eval "$(${named} || printf %s "${fallback}")" '"$@"' #`;
}

const EDITORS = ["EDITOR", "VISUAL", "GH_EDITOR", "HGEDITOR", "JJ_EDITOR", "KUBE_EDITOR", "SVN_EDITOR", "SUDO_EDITOR"];

/** Lay these over the user's environment. `true` is an editor that changes nothing. */
export const UNATTENDED_ENV: Readonly<Record<string, string | undefined>> = {
  ...Object.fromEntries(EDITORS.map((name) => [name, "true"])),
  GIT_EDITOR: gitEditor("core.editor", "$EDITOR"),
  GIT_SEQUENCE_EDITOR: gitEditor("sequence.editor", "$GIT_EDITOR"),
  npm_config_editor: "true",
  PAGER: "cat",
  GIT_PAGER: "cat",
  MANPAGER: "cat",
  AWS_PAGER: "",
  // An empty value also keeps Git from trying `core.askPass` and SSH_ASKPASS.
  GIT_ASKPASS: "",
  GIT_TERMINAL_PROMPT: "0",
  GCM_INTERACTIVE: "never",
  GH_PROMPT_DISABLED: "1",
  SSH_ASKPASS: "false",
  SSH_ASKPASS_REQUIRE: "never",
  SUDO_ASKPASS: "/usr/bin/false",
  // With this, gpg's agent would ask on the host's terminal.
  GPG_TTY: undefined,
  DEBIAN_FRONTEND: "noninteractive",
};
