// Device selectors. Import this file only on demand: most clusters have no use for a CEL library.
import { type ASTNode, EvaluationError, ParseError, TypeError as TypeCheckError } from "@marcbachmann/cel-js";
import type { RE2JS } from "re2js";
import { messageOf } from "../../../common/errors.ts";
import { PatternBudget } from "../../../common/patterns.ts";
import type { SelectorProgram } from "../device-objects.ts";
import type { Device } from "../objects.ts";
import { createEnvironment, variablesOf } from "./library.ts";

const base = createEnvironment();

/** In operations for one device, which is well under a millisecond's worth. */
const mostCost = 20_000;
/** A device has at most so many attributes and capacities. */
const mostEntries = 32;
const loops = new Set(["all", "exists", "exists_one", "filter", "map"]);

function childrenOf(node: ASTNode): ASTNode[] {
  if (node.op === "value" || node.op === "id") return [];
  return [node.args].flat(2).filter((part) => typeof part !== "string");
}

const nodesOf = (node: ASTNode): ASTNode[] => [node, ...childrenOf(node).flatMap(nodesOf)];

/** Bounds both the work and the size of the result, so a variable costs what its value did. */
function costOf(node: ASTNode, variables: ReadonlyMap<string, number>): number {
  if (node.op === "value") return typeof node.args === "string" ? 1 + node.args.length / mostEntries : 1;
  if (node.op === "id") return variables.get(node.args) ?? 1;
  const sum = (parts: ASTNode[], scope = variables): number => parts.reduce((all, one) => all + costOf(one, scope), 1);
  if (node.op !== "rcall") return sum(childrenOf(node));
  const [name, receiver, [variable, ...rest]] = node.args;
  if (name === "split" || name === "join") return mostEntries * sum(childrenOf(node));
  if (variable?.op !== "id" || !(name === "bind" || loops.has(name))) return sum(childrenOf(node));
  const value = sum(name === "bind" ? rest.slice(0, 1) : [receiver]);
  const scope = new Map(variables).set(variable.args, value);
  return value + (name === "bind" ? sum(rest.slice(1), scope) : Math.max(mostEntries, value) * sum(rest, scope));
}

/** The library's `has(a.b)` allows no index within `a`, which most selectors have. `hasValue(a.?b)` says the same. */
function withoutHas(expression: string): string {
  const insertions = nodesOf(base.parse(expression).ast).flatMap((node) => {
    const field = node.op === "call" && node.args[0] === "has" ? node.args[1][0] : undefined;
    if (field?.op !== ".") return [];
    const afterDot = expression.lastIndexOf(".", field.end - 1) + 1;
    return [
      { at: node.start + "has".length, text: "Value" },
      { at: afterDot, text: "?" },
    ];
  });
  return insertions
    .sort((a, b) => b.at - a.at)
    .reduce((source, { at, text }) => source.slice(0, at) + text + source.slice(at), expression);
}

function parse(expression: string): (device: Device) => unknown {
  const [budget, patterns] = [new PatternBudget(), new Map<string, RE2JS>()];
  const matches = (text: string, source: string): boolean => {
    const pattern = patterns.get(source) ?? budget.compile(source);
    patterns.set(source, pattern);
    return pattern.matcher(text).find();
  };
  const program = base
    .clone()
    .registerFunction("matchesRE2(string, string): bool", matches)
    .registerFunction("string.matchesRE2(string): bool", matches)
    .parse(withoutHas(expression));
  if (costOf(program.ast, new Map()) > mostCost) throw new Error("it could take too long");
  // The library's own `matches` has JavaScript's syntax, and can take exponential time.
  for (const node of nodesOf(program.ast))
    if ((node.op === "call" || node.op === "rcall") && node.args[0] === "matches") node.args[0] = "matchesRE2";
  return (device) => program(variablesOf(device));
}

function describe(error: unknown): string {
  const isCel = error instanceof EvaluationError || error instanceof ParseError || error instanceof TypeCheckError;
  return isCel ? error.summary : messageOf(error);
}

/** The result evaluates each device once, and never throws. */
export function compileSelector(expression: string): SelectorProgram {
  let program: (device: Device) => unknown;
  try {
    program = parse(expression);
  } catch (error) {
    const why = describe(error);
    return () => why;
  }
  const evaluate: SelectorProgram = (device) => {
    try {
      const result = program(device);
      return typeof result === "boolean" ? result : "its result is not a boolean";
    } catch (error) {
      return describe(error);
    }
  };
  const results = new WeakMap<Device, boolean | string>();
  return (device) => {
    const result = results.get(device) ?? evaluate(device);
    results.set(device, result);
    return result;
  };
}
