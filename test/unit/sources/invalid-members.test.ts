import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { factUnreadable } from "../../../src/balancing/model/facts.ts";
import type { Translation } from "../../../src/balancing/model/translation.ts";
import { interimRecords } from "../../../src/balancing/stacks/decide/attribution.ts";
import {
  backend,
  certificateArn,
  desiredOf,
  groupArn,
  type IngressOptions,
  ingress,
  leftBy,
  liveOf,
  path,
  served,
  service,
  told,
  translate,
} from "../../support/sources.ts";

const member = (name: string, annotations: Record<string, string> = {}, options: IngressOptions = {}) =>
  served(ingress(name, { ...options, annotations: { "group.name": "edge", ...annotations } }), "edge");
const deleting = (object: ReturnType<typeof member>) => ({ ...object, isDeleting: true });

const balancerOf = (translation: Translation) => desiredOf(translation).balancers[0];
const rulesOf = (translation: Translation) => balancerOf(translation)?.listeners.flatMap(({ rules }) => rules) ?? [];
const matchesOf = (translation: Translation) =>
  rulesOf(translation).map(({ conditions }) =>
    conditions
      .map(({ values }) => values[0])
      .join("")
      .replace(".example.com", ""),
  );
const sourcesOf = (translation: Translation) =>
  desiredOf(translation).securityGroup?.inbound.map(({ fromPort, source }) => `${fromPort} ${source}`);

const https = { "listen-ports": '[{"HTTPS":443}]' };
const provider = (secretName: string) =>
  JSON.stringify({
    issuer: "https://i",
    authorizationEndpoint: "https://a",
    tokenEndpoint: "https://t",
    userInfoEndpoint: "https://u",
    secretName,
  });
const login = { ...https, "auth-type": "oidc", "auth-idp-oidc": provider("login") };
const bad = { "healthcheck-path": "no-slash" };

describe.each([
  ["with records", (applied: Translation) => leftBy(applied)],
  ["after a takeover", (applied: Translation) => ({ ...leftBy(applied), lastGood: {} })],
])("an invalid member, %s", (_name, past) => {
  const store = member("store", https);
  const before = past(translate([member("blog", login), store]));

  test.each<[string, ReturnType<typeof member>, RegExp]>([
    [
      "a host with no certificate",
      member("blog", login, { host: "blog.other.org" }),
      /no issued certificate for the host "blog.other.org"/,
    ],
    ["a missing Secret", member("blog", { ...login, "auth-idp-oidc": provider("missing") }), /Secret "shop\/missing"/],
    ["an over-long host label", member("blog", login, { host: `${"x".repeat(64)}.example.com` }), /DNS allows 63/],
    ["an invalid group name", member("blog", { ...login, "group.name": "ed ge" }), /not a valid group name/],
    [
      "a misspelt group key",
      served(ingress("blog", { annotations: { "group.nme": "edge" } }), "edge"),
      /Did you mean .*group.name/,
    ],
    [
      "a class that is gone",
      member("blog", login, { spec: { ingressClassName: "gone" } }),
      /IngressClass "gone" does not exist/,
    ],
    ["a feature that is missing", member("blog", { ...login, "waf-acl-id": "classic" }), /does not support/],
  ])("keeps its rule and its authentication through %s while the others continue", (_fault, blog, message) => {
    const grown = member("store", https, { paths: [path("/"), path("/new")] });
    const translation = translate([blog, grown, member("third", https)], before);
    expect(matchesOf(translation)).toEqual(["blog/*", "store/new", "store/*", "third/*"]);
    expect(rulesOf(translation)[0]).toMatchObject({
      owner: { name: "blog" },
      actions: [
        { type: "authenticate-oidc", clientSecret: undefined },
        { groups: [{ group: groupArn("shop/blog-web:80") }] },
      ],
    });
    expect([...translation.valid]).toEqual(["shop/store", "shop/third"]);
    expect(translation.members.map(({ name }) => name)).toEqual(["blog", "store", "third"]);
    expect(told(translation)).toEqual([expect.stringMatching(new RegExp(`^blog .*${message.source}`))]);
  });

  test("keeps the shared settings that only it specified", () => {
    const strict = {
      scheme: "internet-facing",
      "ip-address-type": "dualstack",
      "inbound-cidrs": "10.0.0.0/8",
      "ssl-policy": "Strict",
      "ssl-redirect": "443",
      "certificate-arn": certificateArn("blog"),
      "listen-ports": '[{"HTTP":80},{"HTTPS":443}]',
      "mutual-authentication": '[{"port":443,"mode":"passthrough"}]',
      "ipam-ipv4-pool-id": "ipam-pool-1",
    };
    const applied = translate([member("blog", strict, { spec: { defaultBackend: backend("api:80") } }), store]);
    const translation = translate([member("blog", { "inbound-cidrs": "10.0.0.0/88" }), store], past(applied));
    expect(sourcesOf(translation)).toEqual(["80 10.0.0.0/8", "443 10.0.0.0/8"]);
    expect(liveOf(desiredOf(translation)).balancers).toEqual(past(applied).live.balancers);
  });

  test("keeps security groups of its own on the load balancer", () => {
    const applied = translate([member("blog", { "security-groups": "sg-1" }), member("store")]);
    const translation = translate([member("blog", bad), member("store")], past(applied));
    expect(balancerOf(translation)?.securityGroups).toEqual(["sg-1"]);
    expect(desiredOf(translation).securityGroup).toBeUndefined();
  });

  test("keeps the frontend load balancer that only it specified", () => {
    const fronted = {
      "enable-frontend-nlb": "true",
      "frontend-nlb-listener-port-mapping": "8000=80",
      "frontend-nlb-healthcheck-path": "/up",
    };
    const applied = translate([member("blog", fronted), member("store")]);
    const { balancers, targetGroups } = desiredOf(translate([member("blog", bad), member("store")], past(applied)));
    expect(balancers[1]?.listeners).toEqual(desiredOf(applied).balancers[1]?.listeners);
    expect(targetGroups.at(-1)).toEqual(desiredOf(applied).targetGroups.at(-1));
  });

  test("does not stop another from dropping a rule, once the group has records", () => {
    const two = member("store", {}, { paths: [path("/a"), path("/b")] });
    const first = translate([member("blog", bad), two], past(translate([member("blog"), two])));
    const second = translate([member("blog", bad), member("store", {}, { paths: [path("/b")] })], leftBy(first));
    expect(matchesOf(second)).toEqual(["blog/*", "store/b"]);
  });

  test("keeps its own rule when another member matches the same requests", () => {
    const twin = (name: string, more = {}) => member(name, more, { host: "same.example.com" });
    const translation = translate([twin("a", bad), twin("b")], past(translate([twin("a"), twin("b")])));
    const backends = rulesOf(translation).map(
      ({ actions }) => actions[0]?.type === "forward" && actions[0].groups[0]?.group,
    );
    expect(backends).toEqual([groupArn("shop/a-web:80"), "shop/b-web:80"]);
  });

  test("that is fixed gives what it would have given all along", () => {
    const broken = translate([member("blog", { ...https, ...bad }), store], before);
    const mended = [member("blog", https, { paths: [path("/v2")] }), store];
    expect(desiredOf(translate(mended, leftBy(broken)))).toEqual(desiredOf(translate(mended)));
  });

  test("loses a disagreement over security groups, which holds up no deletion", () => {
    const [a, b] = ["a", "b"].map((name) => member(name, { "security-groups": "sg-1" }));
    const c = member("c", { "security-groups": "sg-1,sg-2", "group.order": "-1" });
    if (!a || !b) throw new Error("No members");
    const translation = translate([deleting(a), b, { ...c, finalizers: [] }], past(translate([a, b])));
    expect(balancerOf(translation)?.securityGroups).toEqual(["sg-1"]);
    expect(matchesOf(translation)).toEqual(["b/*"]);
    expect(told(translation)).toEqual([
      expect.stringMatching(/^c GroupConflict: .*security-groups.* from Ingress shop\/b/),
    ]);
  });
});

describe("a group", () => {
  const applied = leftBy(translate([member("a"), member("b")]));

  test("shrinks while AWS refuses its newest member", () => {
    const translation = translate([deleting(member("a")), member("b"), member("c")], {
      ...applied,
      rejected: new Set(["shop/c"]),
    });
    expect(matchesOf(translation)).toEqual(["b/*"]);
    expect([translation.problems, [...translation.valid]]).toEqual([[], ["shop/b"]]);
  });

  test("shrinks when all that is left is invalid", () => {
    expect(matchesOf(translate([deleting(member("a")), member("b", bad)], applied))).toEqual(["b/*"]);
  });

  test("keeps its load balancer for a member that has never been valid", () => {
    const past = leftBy(translate([member("a", { scheme: "internet-facing" })]));
    const translation = translate([deleting(member("a")), member("b", bad)], past);
    expect(balancerOf(translation)).toMatchObject({ scheme: "internet-facing", listeners: [] });
  });

  test("is left alone when every member is invalid, and deleted when none is left", () => {
    expect(translate([member("a", bad), member("b", bad)], applied)).toMatchObject({
      desired: undefined,
      lastGood: applied.lastGood,
    });
    expect(translate([deleting(member("a", bad))], applied)).toMatchObject({ desired: { balancers: [] }, members: [] });
  });

  test("changes a shared setting once every member has", () => {
    const cidrs = (range: string) => ({ "inbound-cidrs": range });
    const past = leftBy(translate([member("a", cidrs("10.0.0.0/8")), member("b", cidrs("10.0.0.0/8"))]));
    const halfway = translate([member("a", cidrs("0.0.0.0/0")), member("b", cidrs("10.0.0.0/8"))], past);
    expect([sourcesOf(halfway), [...halfway.valid]]).toEqual([["80 10.0.0.0/8"], ["shop/b"]]);
    const done = translate([member("a", cidrs("0.0.0.0/0")), member("b", cidrs("0.0.0.0/0"))], leftBy(halfway));
    expect([sourcesOf(done), done.problems]).toEqual([["80 0.0.0.0/0"], []]);
  });

  test("is not replaced while an invalid member's rules could not follow", () => {
    const translation = translate([member("a", bad), member("b", { scheme: "internet-facing" })], applied);
    expect(translation.desired).toBeUndefined();
    expect(told(translation)).toContainEqual(expect.stringMatching(/^b ChangeHeld: .*Ingress shop\/a/));
  });

  test("blames only the member whose fact cannot be read, and lets other errors through", () => {
    const members = [member("a", https), member("b")];
    const failing = (error: Error) => ({
      facts: {
        certificates: (): never => {
          throw error;
        },
      },
    });
    const translation = translate(members, {
      ...applied,
      ...failing(factUnreadable("ACM is throttling.", "Wait.")),
    });
    expect([matchesOf(translation), told(translation)]).toEqual([
      ["a/*", "b/*"],
      ["a FactUnreadable: ACM is throttling. Wait."],
    ]);
    expect(() => translate(members, failing(new RangeError("Not fetched yet")))).toThrow(RangeError);
  });

  test("is held when nothing shows where a frontend port of an invalid member leads", () => {
    const fronted = { "enable-frontend-nlb": "true", "frontend-nlb-listener-port-mapping": "8000=80" };
    const { live } = leftBy(translate([member("a", fronted), member("b")]));
    const targetGroups = live.targetGroups.map((group) => ({ ...group, balancerTargets: [] }));
    const translation = translate([member("a", bad), member("b")], { live: { ...live, targetGroups } });
    expect(translation.desired).toBeUndefined();
    expect(told(translation)).toContainEqual(expect.stringMatching(/^b ChangeHeld: Port 8000/));
  });

  test("keeps the order that AWS has, if its last change was cut short after the rules were reordered", () => {
    const before = translate([member("a"), member("b")]);
    const edit = { paths: [path("/api"), path("/")] };
    const applied = translate([member("a", {}, edit), member("b")]);
    const lastGood = interimRecords(applied, before.lastGood);
    const translation = translate([member("a", bad, edit), member("b")], { ...leftBy(applied), lastGood });
    expect(matchesOf(translation)).toEqual(["a/api", "a/*", "b/*"]);
  });

  test("treats a record that it cannot read as lost", () => {
    const past = leftBy(translate([member("a", { "inbound-cidrs": "10.0.0.0/8" }), member("b")]));
    const lastGood = { ...past.lastGood, "shop/a": { claims: { "inbound-cidrs 80": "{" }, rules: [] } };
    const translation = translate([member("a", bad), member("b")], { ...past, lastGood });
    expect([matchesOf(translation), sourcesOf(translation)]).toEqual([["a/*", "b/*"], ["80 10.0.0.0/8"]]);
  });

  test("keeps the rules of a member that has moved while it is still served, but not its settings", () => {
    const past = leftBy(translate([member("a", { tags: "team=a" }), member("b")]));
    const moved = member("a", { "group.name": "other" });
    const translation = translate([moved, member("b", { tags: "team=b" })], {
      ...past,
      stack: "edge",
      formerMembers: new Set(["shop/a"]),
    });
    expect([matchesOf(translation), balancerOf(translation)?.tags]).toEqual([["a/*", "b/*"], { team: "b" }]);
    expect([translation.members.map(({ name }) => name), translation.problems]).toEqual([["b"], []]);
  });

  test("gives a port one default backend, and a target group one owner", () => {
    const fallback = { spec: { defaultBackend: backend("web:80") } };
    expect(told(translate([member("a", {}, fallback), member("b", {}, fallback)]))).toEqual([
      expect.stringMatching(/^b GroupConflict: The defaultBackend for port 80 already comes from Ingress shop\/a/),
    ]);
    const services = [service("b-c"), service("c")];
    const alike = [
      member("a", {}, { paths: [path("/", "b-c:80")] }),
      member("a-b", {}, { paths: [path("/", "c:80")] }),
    ];
    expect(told(translate(alike, { services }))).toEqual([
      expect.stringMatching(/^a-b GroupConflict: .*same identity/),
    ]);
  });

  test("serves exactly as before, whichever members break and whether or not records survive", () => {
    const arbitraryMember = fc.record({
      order: fc.integer({ min: -2, max: 2 }),
      ports: fc.constantFrom('[{"HTTP":80}]', '[{"HTTPS":443}]', '[{"HTTP":80},{"HTTPS":443}]'),
      isRestricted: fc.boolean(),
      host: fc.constantFrom("x.example.com", "y.example.com"),
      paths: fc.subarray(["/", "/a", "/b"]),
      breaks: fc.boolean(),
    });
    fc.assert(
      fc.property(fc.array(arbitraryMember, { minLength: 1, maxLength: 4 }), fc.boolean(), (specs, hasRecords) => {
        const valid = specs.map(({ order, ports, isRestricted, host, paths }, index) =>
          member(
            `m${index}`,
            { "group.order": String(order), "listen-ports": ports, "inbound-cidrs": isRestricted ? "10.0.0.0/8" : "" },
            { host, paths: paths.map((each) => path(each)) },
          ),
        );
        const past = leftBy(translate([...valid, member("steady")]));
        const edited = valid.map((each, index) => (specs[index]?.breaks ? member(each.name, { scheme: "?" }) : each));
        const first = translate([...edited, member("steady")], hasRecords ? past : { live: past.live });
        const second = translate([...edited, member("steady")], { live: past.live, lastGood: first.lastGood });
        for (const translation of [first, second]) {
          const { balancers, securityGroups } = liveOf(desiredOf(translation));
          expect([balancers[0]?.listeners, securityGroups]).toEqual([
            past.live.balancers[0]?.listeners,
            past.live.securityGroups,
          ]);
        }
        expect(second.lastGood).toEqual(first.lastGood);
      }),
      { seed: 4, numRuns: 80 },
    );
  });
});
