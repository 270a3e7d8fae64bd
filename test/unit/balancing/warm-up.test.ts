import { afterEach, expect, test } from "vitest";
import { statusReadsOf } from "../../../src/balancing/cloud/status-reads.ts";
import { addressesFor } from "../../../src/balancing/diff/retirement.ts";
import type { StackId } from "../../../src/balancing/model/stack-id.ts";
import { forecast } from "../../../src/balancing/stacks/decide/forecast.ts";
import { forThisFile } from "../../support/cluster.ts";
import { balancedService, ingress, path, settingsWith } from "../../support/sources.ts";
import { startRig } from "./rig.ts";

const rig = forThisFile(startRig);
const ofService: StackId = { source: "service", name: "shop/edge" };
const ofIngress: StackId = { source: "ingress", name: "shop/edge" };
afterEach(async () => {
  await rig.apply(ofService, { ...edge("instance"), isDeleting: true });
  await rig.apply(ofIngress, []);
  rig.aws.elb.checksIdleNetworkGroups = true;
  rig.aws.elb.networkStickinessSeconds = undefined;
});

const edge = (targetType: string, annotations = {}) =>
  balancedService("edge", { annotations: { "nlb-target-type": targetType, ...annotations } });
const sticky = { "target-group-attributes": "stickiness.enabled=true" };
const forwards = (steps) =>
  steps
    .filter(({ write }) => /^Modify(Listener|Rule)$/.test(write.operation))
    .map(({ write: { input } }) => (input.defaultActions ?? input.actions).at(-1))
    .map(({ groups, stickiness }) => `${groups.map(({ weight }) => weight ?? "all")}${stickiness ? " sticky" : ""}`);

async function change(before, after) {
  await rig.apply(ofService, before);
  return forwards((await rig.apply(ofService, after, { startsCold: true })).reconciles.flat());
}

test("a network listener's new group is attached at weight zero first", async () => {
  expect(await change(edge("instance"), edge("ip"))).toEqual(["1,0", "all"]);
});

test("sticky groups of a network listener warm up under a sticky forward", async () => {
  expect(await change(edge("instance", sticky), edge("ip", sticky))).toEqual(["1,0 sticky", "all"]);
});

test("the duration that AWS reports for a network listener's stickiness is passed over", async () => {
  rig.aws.elb.networkStickinessSeconds = 1000;
  await rig.apply(ofService, edge("instance", sticky));
  await rig.apply(ofService, edge("ip", sticky), { startsCold: true, once: true });
  const diffInput = await rig.look(ofService, edge("ip", sticky));
  const [forward] = diffInput.live.balancers[0].listeners[0].defaultActions;
  expect(forward.stickiness).toEqual({});
});

test.each(["gains", "loses"])("a new group is warmed up while its listener %s TLS", async (how) => {
  const tls = { "ssl-cert": rig.aws.acm.addCertificate({ domains: ["edge.example.com"] }).arn };
  const [before, after] = how === "gains" ? [{}, tls] : [tls, {}];
  expect(await change(edge("instance", before), edge("ip", after))).toEqual(["1,0", "all"]);
});

test("groups that AWS cannot weigh against each other are switched at once", async () => {
  const tls = { "ssl-cert": rig.aws.acm.addCertificate({ domains: ["edge.example.com"] }).arn };
  expect(await change(edge("instance", tls), edge("instance", { ...tls, "backend-protocol": "ssl" }))).toEqual(["all"]);
});

test("a rule warms up under a sticky forward when only the group that is leaving is sticky", async () => {
  const site = (backend: string, annotations = {}) => [
    ingress("edge", { paths: [path("/", backend)], annotations: { "target-type": "ip", ...annotations } }),
  ];
  await rig.apply(ofIngress, site("web:80", sticky));
  const { reconciles } = await rig.apply(ofIngress, site("api:80"), { startsCold: true });
  expect(forwards(reconciles.flat())).toEqual(["1,0 sticky", "all"]);
});

test.each([
  ["switches after a minute if AWS does not check it", false, ["all"]],
  ["waits on if AWS checks it", true, []],
])("a network listener whose new group is not healthy at weight zero %s", async (_, isChecked, expected) => {
  const { elb } = rig.aws;
  elb.checksIdleNetworkGroups = isChecked;
  const [old] = (await rig.apply(ofService, edge("instance"))).diffInput.live.targetGroups;
  await rig.apply(ofService, edge("ip"), { startsCold: true, once: true });
  const diffInput = await rig.look(ofService, edge("ip"));
  const fresh = diffInput.live.targetGroups.find(({ arn }) => arn !== old.arn);
  const [address] = rig.aws.ec2.subnet(diffInput.live.balancers[0].subnets[0].subnetId).cidr.split("/");
  elb.addTargets({ TargetGroupArn: fresh.arn, Targets: [{ Id: address.replace(/0$/, "99") }] });

  const real = statusReadsOf(rig.reads);
  const statusReads = {
    ...real,
    targets: (arn) => (arn === old.arn ? { healthy: 1, draining: 0 } : real.targets(arn)),
  };
  const after = async (ms: number) =>
    forwards((await forecast({ ...diffInput, statusReads, elapsedMs: () => ms })).now);
  expect([await after(59_000), await after(60_000)]).toEqual([[], expected]);
});

test.each([
  ["a backend that it had is not healthy", "same", 600_000, "SuccessorNotReady"],
  ["a backend that it was given meanwhile is not healthy", "other", 119_000, "SuccessorNotReady"],
  ["such a backend has had two minutes", "other", 120_000, undefined],
])("an Ingress that moves keeps its old address, or not, when %s", async (_, backend, ms, code) => {
  const site = ingress("edge", { paths: [path("/", "web:80")], annotations: { "target-type": "ip" } });
  const { diffInput } = await rig.apply(ofIngress, [site]);
  const resourceId = backend === "same" ? diffInput.desired.targetGroups[0].resourceId : "shop/edge-earlier:80";
  const moving = {
    ...diffInput,
    formerGroups: [{ resourceId, arn: "former" }],
    statusReads: {
      ...diffInput.statusReads,
      state: () => "active",
      targets: (arn) => ({ healthy: Number(arn === "former"), draining: 0 }),
    },
    elapsedMs: () => ms,
  };
  const outcome = addressesFor(moving, { ...site, addresses: [{ hostname: "old.example" }] });
  expect(outcome).toMatchObject(code ? { code } : [{ hostname: diffInput.live.balancers[0].dnsName }]);
});

test.each([
  [119_000, []],
  [120_000, ["DeleteBinding"]],
])("%i ms after a group's last rule has gone, the writes are %j", async (elapsedMs, writes) => {
  await rig.apply(ofIngress, [ingress("edge")]);
  const diffInput = await rig.look(ofIngress, [ingress("edge", { paths: [path("/", "api:80")] })]);
  const statusReads = { ...diffInput.statusReads, targets: () => ({ healthy: 1, draining: 0 }) };
  const { now } = await forecast({
    ...diffInput,
    statusReads,
    settings: settingsWith(),
    overrides: { ...diffInput.overrides, downtime: true },
    elapsedMs: () => elapsedMs,
  });
  expect(now.map(({ write }) => write.operation).filter((operation) => operation.startsWith("Delete"))).toEqual(writes);
});
