const compiled = new Map<string, RegExp>();
const mostCompiled = 10_000;

function sourceOf(token: string): string {
  if (token.startsWith("*")) return ".*";
  if (token === "?") return ".";
  return token.length > 1 ? token : `\\${token}`;
}

/**
 * Matches the whole of `text` against a pattern in which `*` is any run of characters and `?` any one.
 * With `escapes`, a backslash before either makes it literal.
 */
export function matchesWildcard(pattern: string, text: string, escapes = false): boolean {
  if (!/[*?]/.test(pattern)) return pattern === text;
  const key = `${escapes} ${pattern}`;
  let expression = compiled.get(key);
  if (!expression) {
    const special = escapes ? /\\[*?]|\*+|[?.+^${}()|[\]\\]/g : /\*+|[?.+^${}()|[\]\\]/g;
    const source = pattern.replace(special, sourceOf);
    expression = new RegExp(`^${source}$`, "s");
    if (compiled.size >= mostCompiled) compiled.clear();
    compiled.set(key, expression);
  }
  return expression.test(text);
}
