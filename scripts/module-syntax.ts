import { type ImportDeclaration, type Node, SyntaxKind } from "typescript/ast";
import * as is from "typescript/ast/is";
import type { API } from "typescript/sync";
import { type Edit, EditedText } from "../kernel/compile/edits.js";

function importedNames({ importClause }: ImportDeclaration): string[] {
  const { name, namedBindings: bindings } = importClause ?? {};
  const others = !bindings ? [] : is.isNamedImports(bindings) ? [...bindings.elements] : [bindings];
  return [name, ...others.map((other) => other.name)].flatMap((found) => found?.text ?? []);
}

/** Makes a module into the body of a function, with the same lines. What it imports becomes `any`. */
export function withoutModuleSyntax(source: string, parser: API): string {
  const edits: Edit[] = [];
  function replace(node: Node, text: string, end = node.end): void {
    const at = node.getStart();
    edits.push({ at, remove: end - at, insert: text + source.slice(at, end).replace(/[^\r\n]/g, "") });
  }
  const declare = (names: string[]): string => names.map((name) => `var ${name}: any;`).join("");

  function visit(node: Node): void {
    if (is.isImportDeclaration(node)) replace(node, declare(importedNames(node)));
    else if (is.isImportEqualsDeclaration(node)) replace(node, declare([node.name.text]));
    else if (is.isExportDeclaration(node) || is.isNamespaceExportDeclaration(node)) replace(node, "");
    else if (is.isMetaProperty(node) && node.keywordToken === SyntaxKind.ImportKeyword) replace(node, "$importMeta");
    else if (node.kind === SyntaxKind.ImportKeyword) replace(node, "$import");
    else if (node.kind === SyntaxKind.ExportKeyword) replace(node, "");
    else if (node.kind === SyntaxKind.DefaultKeyword)
      replace(node, (node.parent as Node & { name?: Node }).name ? "" : ";$default =");
    else {
      if (is.isExportAssignment(node)) replace(node, ";$default =", node.expression.pos);
      node.forEachChild(visit);
    }
  }

  const parsed = parser.createSourceFile("/module.ts", source);
  visit(parsed.sourceFile);
  parsed.dispose();
  return new EditedText(source, edits).text;
}
