import fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { Translation } from "../../../src/balancing/model/translation.ts";
import {
  certificateArn,
  desiredOf,
  ingress,
  leftBy,
  path,
  service,
  settingsWith,
  subnet,
  told,
  translate,
} from "../../support/sources.ts";

const listenersOf = (translation: Translation) => desiredOf(translation).balancers[0]?.listeners ?? [];
const pathsOf = (translation: Translation, listener = 0) =>
  listenersOf(translation)[listener]?.rules.map(({ conditions }) => conditions.at(-1)?.values.join(" "));

describe("rules", () => {
  test("go exact first, then by longest prefix, however they are listed, and one that cannot match is reported", () => {
    const paths = [
      path("/"),
      path("/api/"),
      path("/api/v1", "web:80", "Exact"),
      path("/admin*", "web:80", "ImplementationSpecific"),
    ];
    fc.assert(
      fc.property(fc.shuffledSubarray(paths, { minLength: 4 }), (shuffled) => {
        const translation = translate([ingress("store", { paths: shuffled })]);
        expect(pathsOf(translation)).toEqual(["/api/v1", "/api /api/*", "/*", "/admin*"]);
        expect(told(translation)).toEqual([
          expect.stringMatching(/UnreachableRule: The rule for "store.example.com\/admin\*" can never match/),
        ]);
      }),
      { seed: 1, numRuns: 20 },
    );
  });

  test("follow group.order and then names, each on its member's own ports", () => {
    const member = (name: string, more = {}) =>
      ingress(name, { annotations: { "group.name": "g", ...more }, paths: [path(`/${name}`, "web:80", "Exact")] });
    const translation = translate([
      member("b"),
      member("z", { "group.order": "-1" }),
      member("a"),
      member("c", { "listen-ports": '[{"HTTP":81}]' }),
    ]);
    expect([pathsOf(translation, 0), pathsOf(translation, 1)]).toEqual([["/z", "/a", "/b"], ["/c"]]);
  });

  test("with no host and no path match everything", () => {
    expect(
      pathsOf(translate([ingress("store", { host: "", paths: [path("", "web:80", "ImplementationSpecific")] })])),
    ).toEqual(["/*"]);
  });

  test("lose a redirect where it would loop, and what it covers elsewhere", () => {
    const annotations = {
      "listen-ports": '[{"HTTP":80},{"HTTPS":443}]',
      "actions.up": '{"Type":"redirect","RedirectConfig":{"Protocol":"HTTPS","Port":"443","StatusCode":"HTTP_301"}}',
    };
    const paths = [
      path("/*", "up:use-annotation", "ImplementationSpecific"),
      path("/a", "web:80", "ImplementationSpecific"),
    ];
    const translation = translate([ingress("store", { annotations, paths })]);
    expect([pathsOf(translation, 0), pathsOf(translation, 1), translation.problems]).toEqual([["/*"], ["/a"], []]);
  });

  test("refuse a wildcard in a prefix, and a backend that is no Service", () => {
    expect(told(translate([ingress("store", { paths: [path("/a*")] })]))).toEqual([
      expect.stringContaining("wildcard in a path of type Prefix"),
    ]);
    const spec = { defaultBackend: { resource: { kind: "Bucket", name: "b" } } };
    expect(told(translate([ingress("store", { spec })]))).toEqual([
      expect.stringContaining("only Services are served"),
    ]);
  });

  test.each([
    ["gone:80", "service", "BackendNotFound"],
    ["gone:use-annotation", "action", "ActionNotFound"],
  ])("answer 503 for the absent backend %s, unless a flag forbids it", (to, what, code) => {
    const object = ingress("store", { paths: [path("/", to)] });
    const translation = translate([object]);
    expect(listenersOf(translation)[0]?.rules[0]?.actions).toEqual([
      { type: "fixed-response", statusCode: "503", contentType: "text/plain", body: `Backend ${what} does not exist` },
    ]);
    expect([translation.problems.map((each) => each.code), [...translation.valid]]).toEqual([[code], ["shop/store"]]);
    expect(
      translate([object], { settings: settingsWith({ [`tolerate-non-existent-backend-${what}`]: "false" }) }).desired,
    ).toBeUndefined();
  });

  test("get a condition whose field is spelt loosely, unless they already serve without it", () => {
    const restricted = (field: string) =>
      ingress("store", {
        annotations: { "conditions.web": `[{"field":"${field}","sourceIpConfig":{"values":["10.0.0.0/8"]}}]` },
      });
    const fresh = translate([restricted("Source-IP")]);
    expect(desiredOf(translate([restricted("Source-IP")], leftBy(fresh)))).toEqual(
      desiredOf(translate([restricted("source-ip")])),
    );
    const held = translate([restricted("Source-IP")], leftBy(translate([ingress("store")])));
    expect([held.desired, ...told(held)]).toEqual([undefined, expect.stringMatching(/ChangeHeld.*"source-ip"/)]);
  });
});

describe("target groups", () => {
  test("are two for a port's name and its number, and use port 1 for a named container port", () => {
    const services = [service("web", { spec: { ports: [{ name: "http", port: 80, targetPort: "app" }] } })];
    const object = ingress("store", {
      annotations: { "target-type": "ip" },
      paths: [path("/a", "web:80"), path("/b", "web:http"), path("/c", "web:80")],
    });
    const { targetGroups } = desiredOf(translate([object], { services }));
    expect(targetGroups.map(({ resourceId, port }) => [resourceId, port])).toEqual([
      ["shop/store-web:80", 1],
      ["shop/store-web:http", 1],
    ]);
    expect(targetGroups[0]?.binding?.networking?.ingress?.[0]?.ports).toEqual([{ protocol: "TCP", port: "app" }]);
    expect(told(translate([ingress("store")], { services }))).toEqual([
      expect.stringContaining("Instance targets need a node port"),
    ]);
  });

  test("are IPv6 for an IPv6 Service, which needs a dual-stack load balancer", () => {
    const services = [service("web", { spec: { ipFamilies: ["IPv6"] } })];
    const dual = ingress("store", { annotations: { "ip-address-type": "dualstack" } });
    expect(desiredOf(translate([dual], { services })).targetGroups[0]?.ipAddressType).toBe("ipv6");
    expect(told(translate([ingress("store")], { services }))).toEqual([
      expect.stringContaining("Set ip-address-type to dualstack"),
    ]);
  });
});

describe("certificate discovery", () => {
  const certificate = (name: string, names: string[], more = {}) => ({
    arn: certificateArn(name),
    names,
    isPrivate: false,
    ...more,
  });
  const wildcard = certificate("m", ["*.example.com"]);
  const internal = certificate("a", ["*.example.com"], { isPrivate: true, authorityArn: "arn:ca" });
  const blog = (more = {}) => ingress("blog", { annotations: { "listen-ports": '[{"HTTPS":443}]', ...more } });
  const issued = (...certificates: ReturnType<typeof certificate>[]) => ({
    facts: { certificates: () => certificates },
  });
  const attached = (translation: Translation) =>
    listenersOf(translation)[0]?.certificates.map((arn) => arn.split("/")[1]);

  test("attaches every match by ARN, with a wildcard standing for one label", () => {
    const others = [certificate("b", ["*.com"]), certificate("c", ["example.com"])];
    expect(attached(translate([blog()], issued(wildcard, internal, ...others)))).toEqual(["a", "m"]);
  });

  test("leaves the default in place when a new certificate matches too", () => {
    const past = leftBy(translate([blog()], issued(wildcard)));
    expect(attached(translate([blog()], { ...past, ...issued(internal, wildcard) }))).toEqual(["m", "a"]);
  });

  test("can pick one for each host, and prefers one that is attached", () => {
    const picky = blog({ "ballast/certificate-discovery": "best" });
    const exact = certificate("z", ["blog.example.com"]);
    expect(attached(translate([picky], issued(internal, wildcard)))).toEqual(["m"]);
    expect(attached(translate([picky], issued(internal, wildcard, exact)))).toEqual(["z"]);
    expect(
      attached(translate([picky], { ...leftBy(translate([picky], issued(internal))), ...issued(internal, exact) })),
    ).toEqual(["a"]);
  });

  test("keeps to the allowed CAs", () => {
    const settings = settingsWith({ "allowed-certificate-authority-arns": "arn:ca" });
    expect(attached(translate([blog()], { settings, ...issued(wildcard, internal) }))).toEqual(["a"]);
  });
});

describe("subnets", () => {
  const role = { "kubernetes.io/role/internal-elb": "" };
  const among = (...subnets: ReturnType<typeof subnet>[]) => ({ facts: { subnets: () => subnets } });
  const chosen = (translation: Translation) =>
    desiredOf(translation).balancers[0]?.subnets.map(({ subnetId }) => subnetId);

  test("are one in each zone: this cluster's, else the lowest ID, and never a full or foreign one", () => {
    const vpc = among(
      subnet("s1", "a", { tags: role }),
      subnet("s2", "a", { tags: { ...role, "kubernetes.io/cluster/demo": "shared" } }),
      subnet("s3", "b", { tags: role, freeAddresses: 7 }),
      subnet("s5", "b", { tags: role }),
      subnet("s4", "b", { tags: role }),
      subnet("s6", "c", { tags: { ...role, "kubernetes.io/cluster/other": "owned" } }),
    );
    expect(chosen(translate([ingress("store")], vpc))).toEqual(["s2", "s4"]);
  });

  test("are classified by their routes when none has a role", () => {
    const vpc = among(subnet("public-1", "a"), subnet("s2", "a"), subnet("s3", "b"));
    expect(chosen(translate([ingress("store")], vpc))).toEqual(["s2", "s3"]);
  });

  test("that are too few are explained to every member", () => {
    const translation = translate(
      [ingress("store")],
      among(subnet("s1", "a", { tags: role }), subnet("s2", "b", { tags: role, freeAddresses: 1 })),
    );
    expect(told(translation)).toEqual([
      expect.stringMatching(/only s1.*needs 2 zones. s2 has fewer than 8 free addresses.*internal-elb=1, creating it/),
    ]);
  });

  test("that are named may not mix kinds of zone", () => {
    const facts = { zoneKinds: () => new Map([["b", "local-zone"]]) };
    const named = ingress("store", { annotations: { subnets: "private-a,private-b" } });
    expect(told(translate([named], { facts }))).toEqual([
      expect.stringContaining("mix availability-zone and local-zone"),
    ]);
  });

  test("stay as they are on a live load balancer, unless an explicit scheme replaces it", () => {
    const past = leftBy(translate([ingress("store", { annotations: { scheme: "internet-facing" } })]));
    const retagged = { ...past, ...among(subnet("s1", "a", { tags: role }), subnet("s2", "b", { tags: role })) };
    expect(chosen(translate([ingress("store")], retagged))).toEqual(["subnet-public-a", "subnet-public-b"]);
    expect(chosen(translate([ingress("store", { annotations: { scheme: "internal" } })], retagged))).toEqual([
      "s1",
      "s2",
    ]);
  });

  test("of one name are taken in turn when the name is repeated", () => {
    const vpc = among(subnet("s2", "b", { tags: { Name: "app" } }), subnet("s1", "a", { tags: { Name: "app" } }));
    expect(chosen(translate([ingress("store", { annotations: { subnets: "app,app,app" } })], vpc))).toEqual([
      "s1",
      "s2",
    ]);
  });
});
