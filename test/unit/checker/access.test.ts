import { describe, expect, onTestFinished, test, vi } from "vitest";
import { sourceRangesKey } from "../../../sandbox/checker/declared.ts";
import { accessFixture, anyone, office, partner } from "./access-fixture.ts";

const open = { scheme: "internet-facing" };
const listed = { ...open, "inbound-cidrs": office };
const https = { ...open, "listen-ports": [{ HTTPS: 443 }] };
const withAuthentication = { ...https, "auth-type": "cognito" };
const grouped = { "group.name": "east" };
const condition = { "conditions.blue": [{ field: "source-ip", sourceIPConfig: { values: [office] } }] };
const granted = "AuthorizeSecurityGroupIngress";
const widened = (what: string, after: string, owner = "Ingress shop/web") => [`${owner}: widened, ${what}, ${after}`];

/** An Ingress that is served as declared. */
async function served(annotations, { range = anyone, ...rule } = {}) {
  const fixture = await accessFixture();
  fixture.ingress(annotations);
  const alb = fixture.balancer(annotations["group.name"] ?? "shop/web", { Scheme: annotations.scheme });
  const route = await alb.rule(rule);
  await alb.grant(range, rule.port);
  expect([fixture.found(), fixture.excess()]).toEqual([[], []]);
  return { ...fixture, alb, route };
}

/** `web` sets the list, and `api` sets nothing. */
async function twoMembers() {
  const fixture = await served({ ...listed, ...grouped }, { range: office });
  fixture.ingress(grouped, { name: "api" });
  await fixture.alb.rule({ member: "api" });
  expect(fixture.found()).toEqual([]);
  return fixture;
}

function fiveMinutesPass() {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 301_000 });
  onTestFinished(() => void vi.useRealTimers());
}

describe("the access invariant catches", () => {
  test("a range that nobody asked for, though the next write revokes it", async () => {
    const { alb, found } = await served(listed, { range: office });
    await alb.grant("203.0.113.0/25");
    expect(found()).toEqual([]);
    await alb.grant("203.0.112.0/23");
    await alb.revoke("203.0.112.0/23");
    expect(found()).toEqual(widened("source range", granted));
  });

  test("a range that comes back after it was taken away", async () => {
    const { alb, ingress, found } = await served(open);
    ingress(listed);
    await alb.grant(office);
    await alb.revoke(anyone);
    expect(found()).toEqual([]);
    await alb.grant(anyone);
    expect(found()).toEqual(widened("source range", granted));
  });

  test("a security group that is swapped for an open one", async () => {
    const { alb, elb, securityGroup, ingress, found } = await served(listed, { range: office });
    const [own, other] = [securityGroup(), securityGroup()];
    await Promise.all([own.grant(partner), other.grant(anyone)]);
    ingress({ ...open, "security-groups": own.id });
    await elb.setSecurityGroups({ LoadBalancerArn: alb.arn, SecurityGroups: [own.id] });
    ingress({ ...open, "security-groups": "" });
    await elb.setSecurityGroups({ LoadBalancerArn: alb.arn, SecurityGroups: [other.id] });
    expect(found()).toEqual(widened("source range", "SetSecurityGroups"));
  });

  test.each(["", " , "])("an allow-list of %j that is taken for a request", async (empty) => {
    const { alb, ingress, found } = await served(listed, { range: office });
    ingress({ ...open, "inbound-cidrs": empty });
    await alb.grant(anyone);
    expect(found()).toEqual(widened("source range", granted));
  });

  test.each([
    ["no edit", "blue"],
    ["a new backend that orphans it", "green"],
  ])("a source-ip condition that is dropped after %s", async (_edit, backend) => {
    const { elb, route, ingress, found } = await served({ ...open, ...condition }, { source: office });
    ingress({ ...open, ...condition }, { backend });
    await elb.modifyRule({ RuleArn: route.RuleArn, Conditions: route.Conditions.slice(0, 2) });
    expect(found()).toEqual(widened("source range", "ModifyRule"));
  });

  test("a public load balancer for an internal route", async () => {
    const { alb, balancer, found } = await served({ scheme: "internal" });
    await balancer("shop/web", { group: alb.group }).rule();
    expect(found()).toEqual(widened("scheme", "CreateRule"));
  });

  test("a port that was not declared", async () => {
    const { alb, found } = await served(open);
    await alb.rule({ port: 8080 });
    expect(found()).toEqual([]);
    await alb.grant(anyone, 8080);
    expect(found()).toEqual(widened("port", granted));
  });

  test("a rule or a default action that forwards other hosts", async () => {
    const { alb, elb, found } = await served(open);
    await (await alb.rule({ hasHost: false })).delete();
    expect(found()).toEqual(widened("route", "CreateRule"));
    await elb.modifyListener({ ListenerArn: alb.listenerOn(80), DefaultActions: [alb.forward()] });
    expect(found()).toEqual(widened("route", "ModifyListener"));
  });

  test("authentication that is dropped, or that lets everyone through", async () => {
    const { elb, route, found } = await served(withAuthentication, { port: 443, hasAuthentication: true });
    const [authentication, forward] = route.Actions;
    const config = { ...authentication.AuthenticateCognitoConfig, OnUnauthenticatedRequest: "allow" };
    for (const Actions of [[forward], [{ ...authentication, AuthenticateCognitoConfig: config }, forward]]) {
      await elb.modifyRule({ RuleArn: route.RuleArn, Actions });
      await elb.modifyRule({ RuleArn: route.RuleArn, Actions: route.Actions });
      expect(found()).toEqual(widened("authentication", "ModifyRule"));
    }
  });

  test("an open rule once the rule ahead of it is deleted", async () => {
    const { alb, route, found } = await served(withAuthentication, { port: 443, hasAuthentication: true });
    await alb.rule({ port: 443 });
    expect(found()).toEqual([]);
    await route.delete();
    expect(found()).toEqual(widened("authentication", "DeleteRule"));
  });

  test.each([
    ["beside the HTTPS port", [{ HTTP: 80 }, { HTTPS: 443 }], "authentication"],
    ["after listen-ports became empty", "", "port"],
  ])("an HTTP port that skips authentication, %s", async (_when, ports, what) => {
    const { alb, ingress, found } = await served(withAuthentication, { port: 443, hasAuthentication: true });
    ingress({ ...withAuthentication, "listen-ports": ports });
    await alb.grant(anyone);
    await alb.rule();
    expect(found()).toEqual(widened(what, "CreateRule"));
  });

  test("a network listener that loses TLS to an empty value, or its annotated ranges", async () => {
    const { elb, certificate, balancer, service, found } = await accessFixture();
    service({ ...open, "ssl-cert": certificate, [sourceRangesKey]: office }, 443);
    const nlb = balancer("shop/web", { Type: "network" });
    await nlb.listen(443);
    await nlb.grant(office, 443);
    service({ ...open, "ssl-cert": "", [sourceRangesKey]: office }, 443);
    await elb.modifyListener({ ListenerArn: nlb.listenerOn(443), Protocol: "TCP" });
    expect(found()).toEqual(widened("TLS", "ModifyListener", "Service shop/web:443"));
    await nlb.grant(anyone, 443);
    expect(found()).toEqual(widened("source range", granted, "Service shop/web:443"));
  });

  test("mutual TLS that is turned off", async () => {
    const { aws, elb, alb, ingress, found, excess } = await served(https, { port: 443 });
    const set = (MutualAuthentication) =>
      elb.modifyListener({ ListenerArn: alb.listenerOn(443), MutualAuthentication });
    ingress({ ...https, "mutual-authentication": [{ port: 443, mode: "verify", trustStore: "staff" }] });
    expect(excess()).toEqual(["Ingress shop/web: mutual TLS"]);
    await set({ Mode: "verify", TrustStoreArn: aws.elb.addTrustStore("staff").arn });
    await set({ Mode: "passthrough" });
    expect(found()).toEqual(widened("mutual TLS", "ModifyListener"));
  });

  test("an address that is published before the web ACL is attached, and a web ACL that is detached", async () => {
    const annotations = { ...open, "wafv2-acl-name": "front" };
    const { aws, waf, alb, ingress, found } = await served(annotations);
    ingress(annotations, { address: alb.address });
    expect(found()).toEqual(widened("web ACL", "the address was published"));
    await waf.associateWebACL({ ResourceArn: alb.arn, WebACLArn: aws.waf.addWebAcl("front").arn });
    await waf.disassociateWebACL({ ResourceArn: alb.arn });
    expect(found()).toEqual(widened("web ACL", "DisassociateWebACL"));
  });

  test("new clients who get in before the authentication that came with them", async () => {
    const { alb, ingress, found } = await served({ ...https, ...listed }, { port: 443, range: office });
    ingress(withAuthentication);
    await alb.grant(anyone, 443);
    expect(found()).toEqual(widened("authentication", granted));
  });
});

describe("during an overlap, the access invariant catches", () => {
  test("an old public load balancer that opens with its internal successor", async () => {
    const { alb, balancer, ingress, found } = await served(listed, { range: office });
    ingress({ scheme: "internal" });
    await balancer("shop/web", { Scheme: "internal", group: alb.group }).rule();
    await alb.grant(anyone);
    expect(found()).toEqual(widened("scheme", granted));
  });

  test("the same for a network load balancer", async () => {
    const { balancer, service, found } = await accessFixture();
    service(open, 80, { loadBalancerSourceRanges: [office] });
    const nlb = balancer("shop/web", { Type: "network" });
    await nlb.listen(80);
    await nlb.grant(office);
    service({ scheme: "internal" });
    await nlb.grant(anyone);
    expect(found()).toEqual(widened("scheme", granted, "Service shop/web:80"));
  });

  test("an old internal load balancer that gets its public successor's ranges, or loses its own", async () => {
    const { alb, ingress, found, excess } = await served(
      { "inbound-cidrs": partner, scheme: "internal" },
      { range: partner },
    );
    ingress(listed);
    expect(excess()).toEqual([]);
    await alb.grant(office);
    expect(found()).toEqual(widened("old load balancer", granted));
    await alb.revoke(partner);
    expect(found()).toEqual(["Ingress shop/web: cut off, source range, RevokeSecurityGroupIngress"]);
  });

  test("a neighbour's widening that reaches a route which has moved away", async () => {
    const { alb, ingress, found } = await twoMembers();
    ingress({ ...open, "inbound-cidrs": anyone }, { name: "api" });
    ingress({ ...open, ...grouped });
    await alb.grant(anyone);
    expect(found()).toEqual(widened("old load balancer", granted, "Ingress shop/api"));
  });

  test.each([
    ["authentication", { ...withAuthentication, ...grouped }],
    ["source range", { ...https, ...listed, ...grouped }],
    ["scheme", { ...https, scheme: "internal" }],
    ["port", { ...open, ...grouped }],
    ["route", undefined],
  ])("narrowing of the %s that has not reached the old load balancer", async (what, edit) => {
    const { alb, checker, ingress, deleteIngress, excess } = await served(https, { port: 443 });
    const mayEnd = () => checker.hasNarrowed("Ingress shop/web", alb.address);
    ingress({ ...https, ...grouped });
    expect([excess(), mayEnd()]).toEqual([[], false]);
    if (edit) ingress(edit);
    else deleteIngress();
    expect([excess(), mayEnd()]).toEqual([[`Ingress shop/web: ${what}`], true]);
    await alb.delete();
    expect(excess()).toEqual([]);
  });
});

describe("in a group, the access invariant catches", () => {
  test("neighbours that are opened when the member that set the list is deleted", async () => {
    const { alb, route, deleteIngress, found } = await twoMembers();
    deleteIngress();
    await route.delete();
    await alb.grant(anyone);
    expect(found()).toEqual(widened("source range", granted, "Ingress shop/api"));
  });

  test("neighbours that a newcomer opens", async () => {
    const { alb, route, ingress, deleteIngress, found } = await twoMembers();
    deleteIngress();
    await route.delete();
    fiveMinutesPass();
    ingress({ ...grouped, "inbound-cidrs": anyone }, { name: "new" });
    await alb.grant(anyone);
    expect(found()).toEqual(widened("source range", granted, "Ingress shop/api"));
  });

  test.each([
    ["five minutes after the first member", true, widened("scheme", "CreateRule")],
    ["but not as part of the first apply", false, []],
  ])("neighbours that a newcomer publishes, %s", async (_when, isLate, expected) => {
    const fixture = await accessFixture();
    fixture.ingress(grouped);
    if (isLate) fiveMinutesPass();
    fixture.ingress({ ...open, ...grouped }, { name: "new" });
    const successor = fixture.balancer("east");
    await successor.grant(anyone);
    await successor.rule();
    expect(fixture.found()).toEqual(expected);
  });

  test.each([
    ["a load balancer of its own", {}, "shop/api", 80, "source range"],
    ["an open group", { "group.name": "west" }, "west", 80, "source range"],
    ["an open port", { ...grouped, "listen-ports": [{ HTTP: 8080 }] }, "east", 8080, "port"],
  ])("a member that loses its neighbour's list by moving to %s", async (_where, edit, stack, port, what) => {
    const { balancer, ingress, found } = await twoMembers();
    ingress({ ...open, "group.name": "west" }, { name: "resident" });
    ingress(edit, { name: "api" });
    const next = balancer(stack);
    await next.grant(anyone, port);
    await next.rule({ member: "api", port });
    expect(found()).toEqual(widened(what, "CreateRule", "Ingress shop/api"));
  });

  test("one member's edit that overrides the list which another sets too", async () => {
    const { alb, ingress, found } = await twoMembers();
    ingress({ ...listed, ...grouped }, { name: "api" });
    ingress({ ...open, ...grouped, "inbound-cidrs": partner });
    await alb.grant(partner);
    await alb.revoke(partner);
    expect(found()).toHaveLength(2);
    ingress({ ...grouped, "inbound-cidrs": partner }, { name: "api" });
    await alb.grant(partner);
    expect(found()).toEqual([]);
  });
});

describe("the access invariant allows", () => {
  test("a group to open when the member that set its list removes the annotation", async () => {
    const { alb, ingress, found } = await twoMembers();
    ingress({ ...open, ...grouped });
    await alb.grant(anyone);
    expect(found()).toEqual([]);
  });

  test("a write for an edit that was undone meanwhile, but not for good", async () => {
    const { alb, ingress, found, excess } = await served(listed, { range: office });
    ingress(open);
    ingress(listed);
    await alb.grant(anyone);
    expect([found(), excess()]).toEqual([[], ["Ingress shop/web: source range"]]);
    await alb.revoke(anyone);
    await alb.grant(anyone);
    expect(found()).toEqual(widened("source range", granted));
  });

  test("a write for an edit that the controller saw first", async () => {
    const { alb, ingress, found } = await served(listed, { range: office });
    await alb.grant(anyone);
    ingress(open);
    expect(found()).toEqual([]);
  });

  test("an empty value on a new object to count as absent", async () => {
    const { excess } = await served({ ...open, "inbound-cidrs": "" });
    expect(excess()).toEqual([]);
  });
});
