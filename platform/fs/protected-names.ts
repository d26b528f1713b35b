// The one table of protected and secret paths. Each pattern matches the end of a path, in any letter case, because some
// file systems ignore case. `*` matches within one name, and `{a,b}` is a choice.

/** Whoever can write to a file or folder with one of these names can make the user's own tools run commands. */
export const PROTECTED_NAMES = [
  // Git and its hook managers
  ...[".git", ".husky", ".pre-commit-config.yaml", "{,.}lefthook{,-local}.{yml,yaml,toml,json}"],
  // Shells and package managers
  ...[".envrc", ".direnv", ".npmrc", ".yarnrc{,.yml}", ".pnpmfile.{cjs,mjs}"],
  // Editors
  ...[".vscode", "*.code-workspace", ".idea", ".fleet", ".zed", ".helix", ".devcontainer{,.json}"],
  ...[".nvim.lua", ".nvimrc", ".exrc", ".dir-locals.el", "*.sublime-project"],
  // Agents
  ...[".fabric-exec", ".mcp.json", ".pi", ".claude{,.json}", ".cursor", ".codex", ".gemini", ".qwen", ".copilot"],
  ...[".opencode", "opencode.{json,jsonc}", "{,.}crush.json", ".aider.conf.yml", ".amazonq", ".kiro", ".junie"],
  ...[".windsurf", ".continue", ".roo", ".kilocode", ".factory", ".augment", ".trae"],
];

/** Files that hold credentials. A folder with such a name, as a virtualenv `.env`, is not secret. */
export const SECRET_FILES = [
  ...[".env", ".env{.,-,_}*", "*.env", ".dev.vars{,.*}", ".secrets", "secrets.{json,toml,yaml,yml}"],
  ...["id_{rsa,dsa,ecdsa,ed25519}{,_*,-*,.bak,.old}", ".ssh/*", "*.{key,p8,p12,pfx,ppk,jks,keystore}"],
  ...["{.,_}netrc", ".git-credentials", ".pgpass", ".my.cnf", ".pypirc", ".htpasswd", ".vault-token", "*.tfstate{,.*}"],
  ...["{,.}credentials.json", "client_secret*.json", "application_default_credentials.json", "oauth_creds.json"],
  ...[".{aws,cargo,gem}/credentials{,.toml}", ".docker/config.json", ".kube/config", "kubeconfig", "gh/hosts.yml"],
  ...["{.codex,.pi/agent,opencode}/auth.json"],
];

const SOURCE_EXTENSIONS = [
  "js",
  "cjs",
  "mjs",
  "jsx",
  "ts",
  "cts",
  "mts",
  "tsx",
  "map",
  "py",
  "rb",
  "go",
  "rs",
  "c",
  "h",
  "java",
  "md",
];

/** Exceptions to `SECRET_FILES` and `SECRET_BY_CONTENT`: examples, public halves and source code. */
export const NOT_SECRET = [
  ...["*{.,-,_}{example,sample,template,tmpl,tpl,dist,defaults,schema}{,.*}", "{example,sample,template,defaults}.env"],
  ...["*.pub", "{,*.,*-,*_}{pub,public}.key", ".ssh/{config,known_hosts*,authorized_keys*}"],
  ...[`*.{${SOURCE_EXTENSIONS}}`, "templates/secrets.{yaml,yml}"],
];

/** Files that are secret only if their text matches. A `.pem` may be a certificate, and most `.npmrc` hold no token. */
export const SECRET_BY_CONTENT: [patterns: string[], content: RegExp][] = [
  [["*.pem", "*service{,-,_}account*.json", "*adminsdk*.json"], /PRIVATE KEY-----/],
  [[".npmrc", ".yarnrc.yml"], /(?:_auth|_authToken|_password|npmAuthToken|npmAuthIdent)["']?\s*[=:]\s*["']?[^\s"'$]/],
];

function matcher(patterns: string[]): RegExp {
  const signs: Record<string, string> = { ".": "\\.", "*": "[^/]*", "{": "(?:", ",": "|", "}": ")" };
  const sources = patterns.map((pattern) => pattern.replace(/[.*{,}]/g, (sign) => signs[sign] as string));
  return new RegExp(`(?:^|/)(?:${sources.join("|")})$`, "i");
}

const PROTECTED = matcher(PROTECTED_NAMES);
const CANDIDATE = matcher([...SECRET_FILES, ...SECRET_BY_CONTENT.flatMap(([patterns]) => patterns)]);
const EXCEPTION = matcher(NOT_SECRET);
const BY_CONTENT = SECRET_BY_CONTENT.map(([patterns, content]) => [matcher(patterns), content] as const);
/** No pattern has more than three names, so the rest of a long path need not be scanned. */
const MAX_PATTERN_NAMES = 3;

export function isProtectedName(name: string): boolean {
  return PROTECTED.test(name);
}

/** What a path says about its file: it is secret, it is not, or it is if its text matches the pattern. */
export function secrecyOf(path: string): boolean | RegExp {
  // Most files end here, which matters to a walk of a large tree.
  if (SOURCE_EXTENSIONS.includes(path.slice(path.lastIndexOf(".") + 1))) return false;
  const end = path
    .split(process.platform === "win32" ? /[\\/]/ : "/")
    .slice(-MAX_PATTERN_NAMES)
    .join("/");
  if (!CANDIDATE.test(end) || EXCEPTION.test(end)) return false;
  return BY_CONTENT.find(([names]) => names.test(end))?.[1] ?? true;
}
