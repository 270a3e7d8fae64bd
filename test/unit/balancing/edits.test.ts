import { afterEach, expect, test } from "vitest";
import { desiredSecretDigests } from "../../../src/balancing/diff/actions.ts";
import type { DiffInput } from "../../../src/balancing/diff/input.ts";
import { addressesFor } from "../../../src/balancing/diff/retirement.ts";
import type { StackId } from "../../../src/balancing/model/stack-id.ts";
import { forecast } from "../../../src/balancing/stacks/decide/forecast.ts";
import { unclaimedDeletion } from "../../../src/balancing/stacks/decide/holds.ts";
import { Timers } from "../../../src/common/timers.ts";
import { forThisFile } from "../../support/cluster.ts";
import { balancedService, type IngressOptions, ingress, path, settingsWith } from "../../support/sources.ts";
import { startRig } from "./rig.ts";

const rig = forThisFile(async () => {
  const started = await startRig();
  started.aws.acm.addCertificate({ domains: ["*.example.com"] });
  return started;
});
const stack: StackId = { source: "ingress", name: "edge" };
afterEach(() => rig.apply(stack, []));

const member = (name: string, annotations = {}, more: IngressOptions = {}) =>
  ingress(name, { ...more, annotations: { "group.name": "edge", "target-type": "ip", ...annotations } });
const operations = (steps: readonly { write: { operation: string } }[]) => steps.map(({ write }) => write.operation);
const https = { "listen-ports": '[{"HTTPS": 443}]' };

test("source NAT prefixes that AWS picked are not set again", async () => {
  const own: StackId = { source: "service", name: "shop/edge" };
  const subnets = rig.network.privateSubnets.map(({ id }) => id);
  const service = balancedService("edge", {
    annotations: {
      "nlb-target-type": "ip",
      "ip-address-type": "dualstack",
      subnets: subnets.join(),
      "enable-prefix-for-ipv6-source-nat": "on",
      "source-nat-ipv6-prefixes": subnets.map(() => "auto_assigned").join(),
    },
  });
  const { reconciles, diffInput } = await rig.apply(own, service);
  expect(diffInput.live.balancers[0]?.subnets[0]?.sourceNatPrefix).toMatch(/\/80$/);
  expect(operations(reconciles.flat())).not.toContain("SetSubnets");
  await rig.apply(own, { ...service, isDeleting: true });
});

test("an open port admits more sources only after its listener asks for certificates", async () => {
  await rig.apply(stack, [member("web", { ...https, "inbound-cidrs": "10.0.0.0/8" })]);
  const trustStore = rig.aws.elb.addTrustStore("clients").arn;
  const mutual = JSON.stringify([{ port: 443, mode: "verify", trustStore }]);
  const { reconciles } = await rig.apply(stack, [member("web", { ...https, "mutual-authentication": mutual })]);
  expect(operations(reconciles.flat())).toEqual([
    "ModifyListener",
    "AuthorizeSecurityGroupIngress",
    "RevokeSecurityGroupIngress",
  ]);
});

test("a new port is open before a redirect leads to it", async () => {
  await rig.apply(stack, [member("web")]);
  const redirecting = member("web", { "listen-ports": '[{"HTTP": 80}, {"HTTPS": 443}]', "ssl-redirect": "443" });
  const made = operations((await rig.apply(stack, [redirecting])).reconciles.flat());
  expect(made.slice(-3)).toEqual(["AuthorizeSecurityGroupIngress", "ModifyListener", "DeleteRule"]);
});

test("a web ACL waits until the load balancer is active, and the address waits for the web ACL", async () => {
  const guarded = member("web", { "wafv2-acl-arn": rig.aws.waf.addWebAcl("edge").arn });
  const { now, later } = await rig.plan(stack, [guarded]);
  expect([operations(now).includes("AssociateWebACL"), operations(later)]).toEqual([false, ["AssociateWebACL"]]);

  await rig.apply(stack, [member("web")]);
  const bare = { ...(await rig.look(stack, [guarded])), members: [guarded] };
  expect(addressesFor(bare, guarded)).toMatchObject({ code: "WebAclNotAttached" });
  const hostname = bare.live.balancers[0]?.dnsName;
  const neighbour = { ...member("other"), addresses: [{ hostname }] };
  expect(addressesFor({ ...bare, members: [guarded, neighbour] }, guarded)).toMatchObject([{ hostname }]);
  expect(addressesFor((await rig.apply(stack, [guarded])).diffInput, guarded)).toMatchObject([{ hostname }]);
});

test("several new rules with unhealthy backends wait out the same two minutes", async () => {
  const { diffInput: before } = await rig.apply(stack, [member("web")]);
  const paths = [path("/"), path("/a", "api:80"), path("/b", "api:80"), path("/c", "api:80")];
  const diffInput = await rig.look(stack, [member("web", {}, { paths })]);
  const targets = (arn: string) => ({ healthy: Number(arn === before.live.targetGroups[0]?.arn), draining: 0 });
  const stepsAt = async (timers: Timers) =>
    operations(
      (
        await forecast({
          ...diffInput,
          statusReads: { ...diffInput.statusReads, targets },
          // The forecast stands for a real reconcile here, which starts timers after its writes too.
          elapsedMs: (name) => timers.elapsedMs(name),
        })
      ).now,
    );
  const first = new Timers({}, 0);
  expect(await stepsAt(first)).not.toContain("SetRulePriorities");
  expect(await stepsAt(new Timers(first.toKeep(true), 120_000))).toContain("SetRulePriorities");
});

test("an unused target group is kept for its drain, though AWS shows no target as draining", async () => {
  await rig.apply(stack, [member("web")]);
  const moved = [member("web", {}, { paths: [path("/", "api:80")] })];
  await rig.apply(stack, moved, { once: true });
  const diffInput = { ...(await rig.look(stack, moved)), settings: settingsWith({}) };
  const stepsAt = async ({ elapsedMs }: Timers, draining = 0) => {
    const statusReads = { ...diffInput.statusReads, targets: () => ({ healthy: 1, draining }) };
    return operations((await forecast({ ...diffInput, statusReads, elapsedMs })).now);
  };
  const first = new Timers({}, 0);
  expect(await stepsAt(first)).toEqual([]);
  expect(await stepsAt(new Timers(first.toKeep(true), 299_000))).toEqual([]);
  expect(await stepsAt(new Timers(first.toKeep(true), 300_000), 1)).toEqual([]);
  expect(await stepsAt(new Timers(first.toKeep(true), 300_000))).toEqual(["DeleteTargetGroup"]);
});

test("a sticky backend also serves until its successor is healthy", async () => {
  const sticky = { "target-group-attributes": "stickiness.enabled=true" };
  await rig.apply(stack, [member("web", sticky)]);
  const moved = member("web", sticky, { paths: [path("/", "api:80")] });
  const { reconciles, diffInput } = await rig.apply(stack, [moved], { startsCold: true });
  expect(reconciles.flat().flatMap(({ write, role }) => (write.operation === "ModifyRule" ? [role] : []))).toEqual([
    "warm-up",
    undefined,
  ]);
  expect(diffInput.live.balancers[0]?.listeners[0]?.rules[0]?.actions).toMatchObject([{ stickiness: undefined }]);
});

test("two rules that match alike and authenticate with different secrets are not rewritten", async () => {
  const url = "https://id.example/x";
  const endpoints = { issuer: url, authorizationEndpoint: url, tokenEndpoint: url, userInfoEndpoint: url };
  const twins = ["blue", "green"].map((name) => {
    const oidc = JSON.stringify({ ...endpoints, secretName: name });
    return member(name, { ...https, "auth-type": "oidc", "auth-idp-oidc": oidc }, { host: "shop.example.com" });
  });
  const { diffInput } = await rig.apply(stack, twins);
  const remembering = (secretDigests: object): DiffInput => ({
    ...diffInput,
    live: { ...diffInput.live, secretDigests },
  });
  const sent = desiredSecretDigests(diffInput.desired);
  expect((await forecast(remembering(sent))).now).toEqual([]);
  const outdated = Object.fromEntries(Object.keys(sent).map((route) => [route, "former"]));
  expect(operations((await forecast(remembering(outdated))).now)).toEqual(["ModifyRule", "ModifyRule"]);
});

test("a load balancer whose address no status shows is kept until its successor is healthy", async () => {
  const own: StackId = { source: "service", name: "shop/edge" };
  const serviceOf = (scheme: string) => balancedService("edge", { annotations: { scheme } });
  const { diffInput: before } = await rig.apply(own, serviceOf("internal"));
  const replaced = serviceOf("internet-facing");
  const diffInput = { ...(await rig.look(own, replaced)), members: [replaced] };
  const targets = (arn: string) => ({ healthy: Number(arn === before.live.targetGroups[0]?.arn), draining: 0 });
  const { now, later } = await forecast({ ...diffInput, statusReads: { ...diffInput.statusReads, targets } });
  expect([now, later].map((steps) => operations(steps).includes("DeleteLoadBalancer"))).toEqual([false, true]);
  await rig.apply(own, { ...replaced, isDeleting: true });
});

test("a deletion that is left to another shard is reported after five minutes", () => {
  const [object, first] = [member("web"), new Timers({}, 0)];
  expect(unclaimedDeletion(object, first)).toMatchObject({
    until: { inMs: 300_000 },
    patienceMs: Number.POSITIVE_INFINITY,
  });
  expect(unclaimedDeletion(object, new Timers(first.toKeep(true), 300_000))).toMatchObject({
    code: "DeletionHeld",
    patienceMs: 0,
  });
});

test("a dual-stack Service moves to IPv4 targets before its load balancer drops IPv6", async () => {
  const own: StackId = { source: "service", name: "shop/edge" };
  const service = (type) =>
    balancedService("edge", {
      annotations: { "nlb-target-type": "ip", "ip-address-type": type },
      spec: { ipFamilies: ["IPv6", "IPv4"] },
    });
  await rig.apply(own, service("dualstack"));
  const { live } = (await rig.apply(own, service("ipv4"))).diffInput;
  expect([...live.balancers, ...live.targetGroups].map(({ ipAddressType }) => ipAddressType)).toEqual(["ipv4", "ipv4"]);
  await rig.apply(own, { ...service("ipv4"), isDeleting: true });
});
