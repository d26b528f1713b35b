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
