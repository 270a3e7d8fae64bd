import { isIP } from "node:net";
import { UserError } from "../../common/errors.ts";
import { quote } from "../../common/text.ts";
import { type CommandFlags, textWithFlags } from "../../diagnosis/command-flags.ts";
import type { HttpRequest } from "../../diagnosis/explain/decide/request.ts";
import { explain } from "../../diagnosis/explain/index.ts";
import type { TreeNode } from "../../diagnosis/explain/result.ts";
import { parseTarget } from "../../diagnosis/explain/target.ts";
import { sectionWithFlags } from "../../diagnosis/plan/section.ts";
import { type ReaderOf, readFlags } from "../../settings/flags.ts";
import { sectionAsJson } from "../plan/output.ts";
import { exitCodes } from "../read-only/index.ts";
import type { Request } from "../read-only/request.ts";
import { explainFlags } from "./flags.ts";
import { explanationAsText } from "./output.ts";

function headerOf(text: string): [string, string] {
  const [, name, value] = /^([\w-]+)\s*:(.*)$/s.exec(text) ?? [];
  if (name === undefined || value === undefined)
    throw new UserError(`${quote(text)} is not a header. Write it as in -H "X-Canary: always".`);
  return [name.toLowerCase(), value.trim()];
}

function requestTo(url: URL, flag: ReaderOf<typeof explainFlags>): HttpRequest {
  const headers = flag("header").map(headerOf);
  const sourceIp = flag("source-ip");
  if (sourceIp !== undefined && !isIP(sourceIp))
    throw new UserError(`--source-ip: ${quote(sourceIp)} is not an IP address.`);
  const [, host = "", port] = /^(.*?)(?::(\d+))?$/s.exec(new Map(headers).get("host") ?? url.hostname) ?? [];
  return {
    method: flag("method").toUpperCase(),
    host: host.toLowerCase(),
    hostPort: port === undefined ? undefined : Number(port),
    path: url.pathname,
    query: [...url.searchParams],
    headers,
    sourceIp,
  };
}

function treeWithFlags(commandFlags: CommandFlags, tree: TreeNode): TreeNode {
  const name = textWithFlags(commandFlags, tree.name);
  return { ...tree, name, children: tree.children?.map((child) => treeWithFlags(commandFlags, child)) };
}

export async function runExplain(request: Request): Promise<number> {
  const { terminal, options } = request;
  const flag = readFlags(explainFlags, request.given);
  const subject = parseTarget(request.positionals);
  const isServed = !["Pod", "Node", "NodeGroup"].includes(subject.kind);
  const found = await explain(await request.session(isServed ? "load-balancers" : undefined), {
    subject,
    namespace: options("namespace"),
    searchesEverywhere: options("all-namespaces"),
    mostWrites: flag("writes"),
    requestTo: (url) => requestTo(url, flag),
  });
  const commandFlags = await request.commandFlags();
  const explanation = {
    ...found,
    tree: treeWithFlags(commandFlags, found.tree),
    pending: found.pending.map((one) => sectionWithFlags(commandFlags, one)),
  };
  const writes = flag("writes") > 0 ? explanation.writes : undefined;
  if (options("output") === "text") terminal.print(explanationAsText({ ...explanation, writes }));
  else terminal.printJson("Explanation", 1, { ...explanation, pending: explanation.pending.map(sectionAsJson) });
  return explanation.answered ? exitCodes.clean : exitCodes.failed;
}
