// What requests meet under the class ballast/gateway, as the simulated ALB evaluates the rules.
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { runs } from "../../../support/fuzz.ts";
import { gateway, listener, route, rule, translateGateway } from "../../../support/gateways.ts";
import { type Rig, startRig } from "../../balancing/rig.ts";

let rig: Rig;
let count = 0;
beforeAll(async () => {
  rig = await startRig();
});
afterAll(() => rig.stop());

/** Makes a load balancer of its own for the manifests, and gives a function that sends it a request. */
async function serve(manifests) {
  const name = `edge-${count++}`;
  const renamed = manifests.map(({ metadata, spec, ...rest }) =>
    rest.kind === "Gateway"
      ? { ...rest, spec, metadata: { ...metadata, name, uid: name } }
      : {
          ...rest,
          metadata: { ...metadata, name: `${name}-${metadata.name}` },
          spec: { ...spec, parentRefs: spec.parentRefs.map((ref) => ({ ...ref, name })) },
        },
  );
  const { diffInput } = await rig.apply({ source: "alb-gateway", name: `shop/${name}` }, { manifests: renamed });
  const loadBalancer = diffInput.live.balancers[0].arn;
  return (request) => rig.aws.elb.route({ loadBalancer, port: 80, ...request });
}

/** `404`, a redirect's path, or `-> path` as the backend sees it. */
function answer({ action, path }): string {
  if (action.Type === "forward") return `-> ${path}`;
  return (
    action.FixedResponseConfig?.StatusCode ?? action.RedirectConfig.Path.replace("#{path}", path.split("?")[0].slice(1))
  );
}

const exact = (value: string) => ({ path: { type: "Exact", value } });
const expression = (value: string) => ({ path: { type: "RegularExpression", value } });
const fullPath = (replaceFullPath: string) => ({ type: "ReplaceFullPath", replaceFullPath });
const prefix = (replacePrefixMatch: string) => ({ type: "ReplacePrefixMatch", replacePrefixMatch });
const rewritten = (match, path) => rule(match, { filters: [{ type: "URLRewrite", urlRewrite: { path } }] });
const redirected = (match, path) => rule(match, { filters: [{ type: "RequestRedirect", requestRedirect: { path } }] });

async function expectAnswers(rules: object[], expected: Record<string, string>) {
  const send = await serve([gateway("ballast"), route("site", rules)]);
  expect(Object.fromEntries(Object.keys(expected).map((path) => [path, answer(send({ path }))]))).toEqual(expected);
}

test("each alternative of a gRPC expression may have anchors of its own", () => {
  const method = { type: "RegularExpression", service: "^a[^$]$|^b\\$$", method: "Get" };
  const grpc = route("site", [rule({ method })], { kind: "GRPCRoute" });
  const { desired } = translateGateway([gateway("ballast", ["HTTPS:443:a.example.com"]), grpc]);
  const { values } = desired.balancers[0].listeners[0].rules[0].conditions.at(-1);
  const matching = ["/ax/Get", "/b$/Get", "/a$/Get", "/axx/Get"].filter((path) => new RegExp(values[0]).test(path));
  expect(matching).toEqual(["/ax/Get", "/b$/Get"]);
});

test("a rewrite replaces whole segments, and keeps the query", () =>
  expectAnswers(
    [
      rewritten("/a", prefix("/x")),
      rewritten("/b/", prefix("/x/")),
      rewritten("/c", prefix("")),
      rewritten("/d", prefix("/")),
      rewritten("/e", fullPath("/x")),
      rewritten("/", prefix("/root")),
    ],
    {
      "/a": "-> /x",
      "/a/": "-> /x/",
      "/a/b?q=1": "-> /x/b?q=1",
      "/b": "-> /x",
      "/b/c": "-> /x/c",
      "/c": "-> /",
      "/c?q": "-> /?q",
      "/c/d": "-> /d",
      "/d/": "-> /",
      "/e/f?q=1": "-> /x?q=1",
      "/ab": "-> /root/ab",
    },
  ));

test("a rewrite takes groups from the match's expression, which goes before the prefix /", () =>
  expectAnswers(
    [
      rule("/"),
      rewritten(expression("^/a/(.*)$"), fullPath("/$1/end")),
      rewritten(expression("^/b/([^/]+)/(\\d+)"), fullPath("/$2/$1")),
      rewritten(expression("/c/(.+?)$"), fullPath("/$1")),
    ],
    {
      "/a/x/y": "-> /x/y/end",
      "/a/x?q=/a/1": "-> /x/end?q=/a/1",
      "/b/x/12/more?q": "-> /12/x?q",
      "/z/c/xy?q": "-> /xy?q",
      "/other": "-> /other",
    },
  ));

test("a redirect replaces a prefix on the same host", () =>
  expectAnswers([redirected("/old", prefix("/new")), redirected("/all", fullPath("/one"))], {
    "/old": "/new",
    "/old/": "/new/",
    "/old/a/b": "/new/a/b",
    "/older": "404",
    "/all/a": "/one",
  }));

test("wildcards, placeholders and the characters of expressions are text in paths", () =>
  expectAnswers(
    [
      rule(exact("/a*")),
      rule("/b(1)+"),
      rule("/c%20d"),
      rewritten("/d.$+", prefix("/$1")),
      redirected("/e", fullPath("/#{host}?x")),
    ],
    {
      "/a*": "-> /a*",
      "/ab": "404",
      "/b(1)+/x": "-> /b(1)+/x",
      "/b11": "404",
      "/c%20d": "-> /c%20d",
      "/d.$+/x": "-> /%241/x",
      "/e": "/%23%7Bhost%7D%3Fx",
    },
  ));

test("they are text in headers and queries too, as is a comma", async () => {
  const pair = (value: string) => [{ name: "x", value }];
  const send = await serve([
    gateway("ballast"),
    route("site", [rule({ headers: pair("*/*") }), rule({ headers: pair("a,b") }), rule({ queryParams: pair("c*") })]),
  ]);
  const matches = (kind: string, values: string[]) => values.filter((x) => send({ [kind]: { x } }).rule);
  expect(matches("headers", ["*/*", "text/html", "a,b", "a"])).toEqual(["*/*", "a,b"]);
  expect(matches("query", ["c*", "cd"])).toEqual(["c*"]);
});

test("a host is rewritten, and is matched whatever its port", async () => {
  const filters = [{ type: "URLRewrite", urlRewrite: { hostname: "inner.example.com" } }];
  const send = await serve([
    gateway("ballast"),
    route("site", [rule("/", { filters })], { hostnames: ["a.example.com"] }),
  ]);
  expect(send({ host: "A.example.com:1234" }).host).toBe("inner.example.com");
  expect(["aXexample.com", "a.example.com.evil", "ba.example.com"].filter((host) => send({ host }).rule)).toEqual([]);
});

const hostnames = [undefined, "*.com", "*.a.com", "x.a.com", "y.com"];
const optional = <T>(...values: T[]) => fc.constantFrom(undefined, ...values);
const pairs = fc.subarray(
  [
    { name: "p", value: "1" },
    { name: "q", value: "1" },
  ],
  { maxLength: 1 },
);
const aMatch = fc
  .record({
    path: fc.record({
      type: fc.constantFrom("Exact", "PathPrefix"),
      value: fc.constantFrom("/", "/a", "/a/", "/a/b", "/ab"),
    }),
    method: optional("GET"),
    headers: pairs,
    queryParams: pairs,
  })
  .filter(({ method, headers, queryParams }) => !(method && headers.length && queryParams.length));
const aGateway = fc.record({
  isPacked: fc.boolean(),
  listeners: fc.subarray(hostnames, { minLength: 1 }),
  routes: fc.array(
    fc.record({
      hosts: fc.subarray(hostnames.slice(1), { maxLength: 2 }),
      section: optional(0, 1),
      day: fc.integer({ min: 1, max: 2 }),
      matches: fc.array(aMatch, { minLength: 1, maxLength: 3 }),
    }),
    { minLength: 2, maxLength: 4 },
  ),
});

/** Each match redirects to a path that names it. */
function manifestsOf({ listeners, routes, isPacked }) {
  const all = listeners.map((hostname, index) => listener("HTTP:80", { name: `l${index}`, hostname }));
  const made = routes.map(({ hosts, section, day, matches }, index) => {
    const rules = matches.map((match, at) => redirected(match, fullPath(`/${index}/${at}`)));
    const parentRefs = [{ name: "edge", sectionName: section === undefined ? undefined : `l${section}` }];
    const one = route(`r${index}`, rules, { hostnames: hosts, parentRefs });
    return { ...one, metadata: { ...one.metadata, creationTimestamp: `2020-01-0${day}T00:00:00Z` } };
  });
  const edge = gateway("ballast", all);
  return [
    { ...edge, metadata: { ...edge.metadata, annotations: { "ballast/pack-rules": String(isPacked) } } },
    ...made,
  ];
}

/** The specification's choice, made for one request at a time. */
function specified({ listeners, routes }, { host, path, method, headers, query }): string {
  const fits = (name) => name === undefined || name === host || (name[0] === "*" && host.endsWith(name.slice(1)));
  const closeness = (name) => (name === host ? 100 : (name?.length ?? 0));
  const fitting = listeners.filter(fits).sort((a, b) => closeness(b) - closeness(a));
  if (fitting.length === 0) return "404";
  const [own] = fitting;
  const takes = (match) =>
    (match.path.type === "Exact"
      ? path === match.path.value
      : `${path}/`.startsWith(match.path.value.replace(/\/?$/, "/"))) &&
    (match.method ?? method) === method &&
    match.headers.every(({ name }) => headers[name]) &&
    match.queryParams.every(({ name }) => query[name]);
  const candidates = routes.flatMap(({ hosts, section, day, matches }, index) => {
    if ((section !== undefined && section !== listeners.indexOf(own)) || (hosts.length > 0 && !hosts.some(fits)))
      return [];
    const byHost = Math.max(closeness(own), ...hosts.filter(fits).map(closeness));
    return matches.flatMap((match, at) => {
      const merits = [
        byHost,
        match.path.type === "Exact",
        match.path.value.length,
        Boolean(match.method),
        match.headers.length,
        match.queryParams.length,
        -day,
        -index,
        -at,
      ];
      return takes(match) ? [{ merits, name: `/${index}/${at}` }] : [];
    });
  });
  candidates.sort((a, b) => b.merits.map((merit, at) => merit - a.merits[at]).find(Boolean));
  return candidates[0]?.name ?? "404";
}

const requests = ["x.a.com", "z.a.com", "y.com", "z.com", "z.org"].flatMap((host) =>
  ["/", "/a", "/a/", "/a/b", "/a/c", "/ab"].flatMap((path) => [
    { host, path, method: "GET", headers: { p: "1" }, query: { q: "1" } },
    { host, path, method: "PUT", headers: { p: "1", q: "1" }, query: { p: "1" } },
  ]),
);

test("each request reaches the match that the specification gives it", () =>
  fc.assert(
    fc.asyncProperty(aGateway, async (made) => {
      const send = await serve(manifestsOf(made));
      expect(requests.filter((request) => answer(send(request)) !== specified(made, request))).toEqual([]);
    }),
    runs(10),
  ));

test("the order in which objects are listed changes nothing", () => {
  const shuffled = aGateway.chain((made) => {
    const [edge, ...routes] = manifestsOf(made);
    return fc.tuple(
      fc.constant(edge),
      fc.constant(routes),
      fc.shuffledSubarray(routes, { minLength: routes.length }),
      fc.constantFrom("alb", "ballast"),
    );
  });
  fc.assert(
    fc.property(shuffled, ([edge, routes, reordered, gatewayClassName]) => {
      const [a, b] = [routes, reordered].map((all) =>
        translateGateway([{ ...edge, spec: { ...edge.spec, gatewayClassName } }, ...all]),
      );
      expect(JSON.stringify(b)).toBe(JSON.stringify(a));
    }),
    runs(50),
  );
});
