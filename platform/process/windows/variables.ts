// Windows ignores the case of a variable's name. So does `process.env` there, but no copy of it does.

export function variableOf(env: NodeJS.ProcessEnv, name: string): string | undefined {
  return Object.entries(env).findLast(([key]) => key.toUpperCase() === name.toUpperCase())?.[1];
}

/** Keeps the last spelling of each name, which is the override. Node would keep the one that sorts first. */
export function withoutDuplicates(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return Object.fromEntries(new Map(Object.entries(env).map((entry) => [entry[0].toUpperCase(), entry])).values());
}
