// The variables of a confined command.
import type { CommandLaunch } from "../../guest-types/commands.js";

const CREDENTIAL_NAME =
  /TOKEN(?!IZER)|SECRET|PASS(?:WORD|WD|PHRASE)|CREDENTIAL|(?:API|ACCESS|PRIVATE|MASTER|SIGNING)KEY|(?:^|_)(?:KEYS?|(?:SSH|DB)?PASS|PW|CREDS|MNEMONIC|PAT|AUTH|AUTHORIZATION|COOKIE|JWT|DSN|WEBHOOK|CONNECTION_STRING)(?:_|$)|_PWD$|^(?:OP|BW)_SESSION/i;
/** Matches a URL with a password or a token for its user, a private key, an HTTP credential, and well-known tokens. */
const CREDENTIAL_VALUE =
  /:\/\/(?:[^\s/@:]*:[^\s/@]+|[^\s/@:]{20,})@|\b(?:password|token|secret)=\S|PRIVATE KEY-----|\bBearer \S|^(?:gh[oprsu]_|github_pat_|glpat-|sk-|[rs]k_live_|xox[abp]-|AKIA|AIza|eyJ)[\w-]{16}/i;
/** These name sockets, proxies and folders that the command cannot reach. Without them, tools use the private home. */
const UNREACHABLE =
  /^(?:SSH_AGENT_PID|GPG_AGENT_INFO|DBUS_\w+|DOCKER_HOST|(?:WAYLAND_)?DISPLAY|XAUTHORITY|TMUX|\w*_PROXY|XDG_\w+_(?:HOME|DIR)|TE?MP|GOCACHE|GIT_CONFIG_GLOBAL|npm_config_(?:cache|userconfig))$/i;

/** Package managers would otherwise retry a download for up to a minute, and cargo would not use its cache. */
const OFFLINE = { CARGO_NET_OFFLINE: "true", PIP_RETRIES: "0", npm_config_fetch_retries: "0" };

export function confinedVariables(
  { env, ownVariables = [] }: CommandLaunch,
  { home, tmp }: { home: string; tmp: string },
): CommandLaunch["env"] {
  const isHarmless = ([name, value = ""]: [string, string | undefined]): boolean =>
    // Git refuses to start if one of its numbered settings is missing.
    name.startsWith("GIT_CONFIG_KEY_") ||
    !(CREDENTIAL_NAME.test(name) || UNREACHABLE.test(name) || CREDENTIAL_VALUE.test(value));
  const emptied = Object.keys(env).filter((name) => name.startsWith("GIT_CONFIG_VALUE_"));
  return {
    // Root has no right to give files away here, which tar would try.
    ...(process.getuid?.() === 0 && { TAR_OPTIONS: "--no-same-owner" }),
    ...Object.fromEntries(emptied.map((name) => [name, ""])),
    ...Object.fromEntries(Object.entries(env).filter(isHarmless)),
    // A workspace below the top of its repository is a mount of its own.
    GIT_DISCOVERY_ACROSS_FILESYSTEM: "1",
    ...OFFLINE,
    HOME: home,
    TMPDIR: tmp,
    ...Object.fromEntries(ownVariables.map((name) => [name, env[name]])),
  };
}
