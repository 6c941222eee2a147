import { relative } from 'node:path';
import {
  isExpressionWithTypeArguments,
  isImportTypeNode,
  isQualifiedName,
  isTypeQueryNode,
  isTypeReferenceNode,
  type Node,
} from 'typescript/ast';
import { API, type Checker, SymbolFlags, type Symbol as TypeSymbol } from 'typescript/sync';

/** The types under `root` that the exports of a declaration file name, however indirectly, and that it does not export. */
export function unexportedTypes(entry: string, root: string): string[] {
  using api = new API({ cwd: root });
  const program = api.createProgram([entry], {});
  const { checker } = program.getProject();
  const module = checker.getSymbolAtLocation(program.getSourceFile(entry));
  const exported = checker.getExportsOfModule(module).map((symbol) => original(checker, symbol));

  const missing: string[] = [];
  const reached = new Set(exported);
  for (const user of reached) {
    for (const name of user.declarations.flatMap((declaration) => namesIn(declaration.resolve()))) {
      const symbol = original(checker, checker.getSymbolAtLocation(name));
      const file = relative(root, symbol.declarations[0]?.path ?? '/');
      if (file.startsWith('..') || symbol.flags & SymbolFlags.TypeParameter || reached.has(symbol)) continue;
      reached.add(symbol);
      // A value, as in `typeof schema`, need not be exported, but the types in its own type must be.
      if (symbol.flags & SymbolFlags.Type) {
        missing.push(`Export ${symbol.name} of src/${file.replace(/\.d\.ts$/, '.ts')}: ${user.name} names it.`);
      }
    }
  }
  return missing;
}

function original(checker: Checker, symbol: TypeSymbol): TypeSymbol {
  return symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
}

function namesIn(node: Node): Node[] {
  const name = nameOf(node);
  const names = name ? [isQualifiedName(name) ? name.right : name] : [];
  node.forEachChild((child) => void names.push(...namesIn(child)));
  return names;
}

function nameOf(node: Node): Node | undefined {
  if (isTypeReferenceNode(node)) return node.typeName;
  if (isExpressionWithTypeArguments(node)) return node.expression;
  if (isImportTypeNode(node)) return node.qualifier;
  return isTypeQueryNode(node) ? node.exprName : undefined;
}
