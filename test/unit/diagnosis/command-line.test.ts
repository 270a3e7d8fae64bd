import { expect, test } from "vitest";
import type { Condition } from "../../../src/balancing/model/routing.ts";
import { Terminal, toned } from "../../../src/cli/terminal.ts";
import { matchRule } from "../../../src/diagnosis/explain/decide/request.ts";
import { parseTarget } from "../../../src/diagnosis/explain/target.ts";
import { commandLineOf } from "../../../src/diagnosis/session/container.ts";
import { mergeFlags, readArguments } from "../../../src/diagnosis/session/flags.ts";
import { programOf } from "../../../src/diagnosis/session/installations.ts";

function printed(print: (terminal: Terminal) => void, isTTY = false, env = {}) {
  let text = "";
  print(new Terminal({ isTTY, write: (chunk) => (text += chunk) }, { write: () => {} }, env));
  return text;
}

test("colour appears only on a terminal, and never under NO_COLOR", () => {
  const print = (terminal: Terminal) => terminal.print([toned("bad", "no")]);
  expect([printed(print, true), printed(print), printed(print, true, { NO_COLOR: "1" })]).toEqual([
    "\u001b[31mno\u001b[0m\n",
    "no\n",
    "no\n",
  ]);
});

test("text from the cluster cannot steer a terminal, as text or as JSON", () => {
  const text = "a\u001b[2J\n\u009b\u202eé";
  expect(printed((terminal) => terminal.print([text]))).toBe("a\\u001b[2J\\n\\u009b\\u202eé\n");
  const json = printed((terminal) => terminal.printJson("Plan", 1, { text }));
  expect(json).toMatch(/^[\n -~é]+$/);
  expect(JSON.parse(json)).toEqual({ kind: "Plan", version: 1, text });
});

test.each([
  ["ing/web", { kind: "Ingress", name: "web" }],
  ["ingress.networking.k8s.io/web", { kind: "Ingress", name: "web" }],
  ["Services shop/web", { kind: "Service", namespace: "shop", name: "web" }],
  ["gtw/edge", { kind: "Gateway", name: "edge" }],
  ["gateway.gateway.networking.k8s.io/edge", { kind: "Gateway", name: "edge" }],
  ["HTTPRoutes.v1.gateway.networking.k8s.io shop/web", { kind: "HTTPRoute", namespace: "shop", name: "web" }],
  ["asg/team/a", { kind: "NodeGroup", name: "team/a" }],
])("%s names its object", (typed, subject) => {
  expect(parseTarget(typed.split(" "))).toEqual(subject);
});

test.each([
  ["ingres/web", "Did you mean ingress?"],
  ["shop.example.com/cart", "begin with https://"],
  ["pod", "Name the pod"],
  ["pod/a pod/b", "more than one thing"],
])("%s is refused with a remedy", (typed, message) => {
  expect(() => parseTarget(typed.split(" "))).toThrow(message);
});

test("controllers are distinguished from other programs of the same name", () => {
  const of = (image: string, args: string[] = []) => programOf({ name: "main", image, args });
  expect([
    of("r.example:5000/ballast:1", ["run"]),
    of("ballast"),
    of("x/cluster-autoscaler@sha256:0"),
    of("cluster-proportional-autoscaler"),
  ]).toEqual(["ballast", undefined, "cluster-autoscaler", undefined]);
});

test("references in a container's command line are resolved, in a script too", () => {
  const container = { name: "main", command: ["sh", "-c"], args: [`exec ca --a=$(A) \\\n --b="$A x" --c='$A'`] };
  expect(commandLineOf(container, new Map([["A", "1"]]))).toEqual(["exec", "ca", "--a=1", "--b=1 x", "--c=$A"]);
});

test("typed flags win, unsupported ones are ignored, and no endpoint is taken from the cluster", () => {
  const read = (...args: string[]) => readArguments(args, () => undefined);
  const found = read(
    "run",
    "--cluster-name",
    "a",
    "--aws-vpc-id=vpc-1",
    "--aws-api-endpoints=EC2=http://127.0.0.1:1",
    "--log-file=x",
    "--novel",
    "--expendable-pods-priority-cutoff",
    "-5",
  );
  const { given, ignored } = mergeFlags(found, read("--cluster-name=b", "--aws-vpc-tags=k=v"));
  expect(Object.fromEntries(given)).toEqual({
    "cluster-name": ["b"],
    "aws-vpc-tags": ["k=v"],
    "expendable-pods-priority-cutoff": ["-5"],
  });
  expect(ignored).toMatchObject([
    { flag: "--novel", isUnsupported: false },
    { flag: "--log-file", isUnsupported: true },
  ]);
});

test("a request takes the first rule that it meets in full", () => {
  const rule = (...conditions: Condition[]) => ({ conditions });
  const rules = [
    rule({ field: "path-pattern", values: ["/CART*"], regex: false }),
    rule({ field: "http-header", name: "X-Canary", values: ["always"], regex: false }),
    rule({ field: "source-ip", values: ["10.0.0.0/8"] }),
    rule(
      { field: "host-header", values: ["*.Example.com"], regex: false },
      { field: "path-pattern", values: ["^/cart/\\d+$"], regex: true },
    ),
  ];
  const request = {
    method: "GET",
    host: "a.b.example.com",
    path: "/cart/7",
    query: [],
    headers: [],
    sourceIp: undefined,
  };
  expect(matchRule(rules, request)).toMatchObject({
    rule: rules[3],
    passedOver: [{ isOpen: false }, { isOpen: true }],
  });
  expect(matchRule(rules, { ...request, headers: [["x-canary", "ALWAYS"]] }).rule).toBe(rules[1]);
  expect(matchRule(rules, { ...request, sourceIp: "10.1.2.3" }).rule).toBe(rules[2]);
  expect(matchRule(rules, { ...request, host: "example.com" }).rule).toBeUndefined();
});
