// Surveys a TypeScript repository: its size by folder, its longest files, and the packages that it imports most.
const paths = (await pi.find("*.ts")).split("\n").filter(Boolean);
const files = await Promise.all(
  paths.map(async (path) => ({ path, text: await pi.read(path) })),
);
const linesIn = (text: string) => text.split("\n").length - 1;
const top = (counts: [string, number][], most: number) =>
  counts.sort((a, b) => b[1] - a[1]).slice(0, most).map(([name, count]) => `${String(count).padStart(6)}  ${name}`);

const byFolder = Map.groupBy(files, ({ path }) => (path.includes("/") ? path.split("/")[0] : "."));
const imports = files.flatMap(({ text }) => [...text.matchAll(/^import .*from "([^."][^"]*)"/gm)].map((match) => match[1]));

return [
  `${files.length} TypeScript files. Lines by folder:`,
  ...top([...byFolder].map(([folder, group]) => [folder, group.reduce((sum, { text }) => sum + linesIn(text), 0)]), 8),
  "Longest files:",
  ...top(files.map(({ path, text }) => [path, linesIn(text)]), 3),
  "Most imported:",
  ...top([...Map.groupBy(imports, (name) => name)].map(([name, uses]) => [name, uses.length]), 3),
].join("\n");
