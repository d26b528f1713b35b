const RESERVED_WORDS = new Set(
  `arguments await break case catch class const continue debugger default delete do else enum eval export extends false
  finally for function if implements import in instanceof interface let new null package private protected public return
  static super switch this throw true try typeof var void while with yield`.split(/\s+/),
);

/** A reserved word may name a property, but no variable. */
export function isReservedWord(name: string): boolean {
  return RESERVED_WORDS.has(name);
}

/** The property by which programs reach a provider or action of any name. */
export function propertyName(name: string): string {
  const word = name.replace(/[^\p{ID_Continue}$]/gu, "_");
  // `await` would call a `then`, and `__proto__` cannot be an ordinary property.
  if (word === "then" || word === "__proto__") return `${word}_`;
  return /^[\p{ID_Start}_$]/u.test(word) ? word : `_${word}`;
}

export function propertyPath(dotted: string): string {
  return dotted.split(".").map(propertyName).join(".");
}
