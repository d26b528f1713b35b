const EXCERPT_CHARS = 40;

/** `line` and `column` count from 1. */
export function parseError(format: string, reason: string, text: string, line: number, column: number): SyntaxError {
  const start = Math.max(0, column - EXCERPT_CHARS);
  const excerpt = text.split(/\r\n|\r|\n/, line)[line - 1]?.slice(start, column + EXCERPT_CHARS) ?? "";
  return new SyntaxError(`Invalid ${format} at line ${line}, column ${column}: ${reason}\n${excerpt}`.trimEnd());
}

/** An unknown option is refused: to ignore it would give another result than the program asked for. */
export function withDefaults<Options extends object>(method: string, options: object, defaults: Options): Options {
  const unknown = Object.keys(options).find((name) => !Object.hasOwn(defaults, name));
  if (unknown) throw new TypeError(`${method} has no option "${unknown}". It has ${Object.keys(defaults).join(", ")}.`);
  return { ...defaults, ...options };
}
