// The controller against the corners of AWS's documentation: limits, short pages, repeats and rare states.
import { afterEach, describe, expect, test } from "vitest";
import { AwsError, explainFailure } from "../../../src/aws/errors.ts";
import { FactStore } from "../../../src/balancing/cloud/facts.ts";
import { send } from "../../../src/balancing/cloud/writes.ts";
import type { StackId } from "../../../src/balancing/model/stack-id.ts";
import { runSuspendable } from "../../../src/balancing/model/suspend.ts";
import { LiveTargets, readGroupFacts } from "../../../src/balancing/targets/groups/live.ts";
import { systemClock } from "../../../src/common/clock.ts";
import { Balancers } from "../../../src/scaling/traffic/balancers.ts";
import { progressOf } from "../../../src/scaling/traffic/decide/drain-blockers.ts";
import { forThisFile } from "../../support/cluster.ts";
import { balancedService, ingress } from "../../support/sources.ts";
import { startRig } from "../balancing/rig.ts";
import { startRig as startGroups } from "../node-groups/rig.ts";

const rig = forThisFile(startRig);
const stack: StackId = { source: "ingress", name: "shop/web" };
const site = (annotations = {}) => [ingress("web", { annotations: { "target-type": "ip", ...annotations } })];
const bindingTo = (targetGroupARN: string) => ({ spec: { targetGroupARN } });
afterEach(async () => {
  rig.aws.faults.clear();
  await rig.apply(stack, []);
});

test("more than twenty attributes of a load balancer are set, each log with its bucket", async () => {
  const flags = ["drop_invalid_header_fields", "preserve_host_header", "xff_client_port", "x_amzn_tls_kx"];
  const attributes = {
    ...Object.fromEntries(flags.map((name) => [`routing.http.${name}.enabled`, "true"])),
    "routing.http.x_amzn_tls_version_and_cipher_suite.enabled": "true",
    "routing.http.desync_mitigation_mode": "strictest",
    "routing.http.xff_header_processing.mode": "remove",
    "routing.http2.enabled": "false",
    "idle_timeout.timeout_seconds": "61",
    "client_keep_alive.seconds": "61",
    "waf.fail_open.enabled": "true",
    "zonal_shift.config.enabled": "true",
    "ipv6.deny_all_igw_traffic": "false",
  };
  for (const log of ["access_logs", "connection_logs", "health_check_logs"]) {
    for (const [part, value] of Object.entries({ prefix: "web", enabled: "true", bucket: "logs" })) {
      attributes[`${log}.s3.${part}`] = value;
    }
  }
  const listed = Object.entries(attributes).map((pair) => pair.join("="));
  const { diffInput } = await rig.apply(stack, site({ "load-balancer-attributes": listed.join() }));
  expect(diffInput.live.balancers[0].attributes).toMatchObject(attributes);
  expect((await rig.apply(stack, site())).diffInput.live.balancers[0].attributes["access_logs.s3.enabled"]).toBe(
    "false",
  );
});

test("a Shield protection that is made twice is found the second time", async () => {
  rig.aws.shield.subscribed = true;
  const { arn } = (await rig.apply(stack, site())).diffInput.live.balancers[0];
  const create = () => send({ operation: "CreateProtection", input: { arn, name: "ours" } }, { aws: rig.writers });
  const first = await create();
  expect(await create()).toEqual(first);
});

describe("an empty page that carries a token is not the answer", () => {
  test("about a target group, its zones or a trust store", async () => {
    const { diffInput } = await rig.apply(stack, site());
    const binding = bindingTo(diffInput.live.targetGroups[0].arn);
    const store = rig.aws.elb.addTrustStore("clients");
    rig.aws.faults.inject({ effect: "empty-page" });

    const balancers = new Balancers(() => rig.reads, systemClock);
    await balancers.readZones([binding]);
    const facts = new FactStore({ aws: rig.reads, vpcId: diffInput.vpcId, needsAuthorities: false });
    expect.soft(balancers.zonesOf(binding)?.size).toBe(diffInput.live.balancers[0].subnets.length);
    expect.soft(await runSuspendable(() => facts.view(() => ({ values: 0 })).trustStoreArn("clients"))).toBe(store.arn);
    expect(await readGroupFacts(rig.reads, binding)).toMatchObject({ targetType: "ip" });
  });

  test.each([{}, { launchConfiguration: true }])("about a node group with %j, or its refresh", async (options) => {
    const groups = await startGroups();
    groups.add("main", { desired: 2, ...options });
    groups.sim.startRefresh("main");
    const expected = await groups.group();
    expect(expected.rolling).toBeDefined();

    const again = await startGroups();
    again.add("main", { desired: 2, ...options });
    again.sim.startRefresh("main");
    again.aws.faults.inject({ effect: "empty-page" });
    expect(await again.group()).toEqual(expected);
  });
});

test("a target whose connections drain because it is unhealthy is still registered", async () => {
  const own: StackId = { source: "service", name: "shop/edge" };
  const grace = ["connection_termination.enabled=false", "draining_interval_seconds=300"];
  const attributes = grace.map((setting) => `target_health_state.unhealthy.${setting}`).join();
  const edge = balancedService("edge", {
    annotations: { "nlb-target-type": "ip", "target-group-attributes": attributes },
  });
  const { balancers, targetGroups } = (await rig.apply(own, edge)).diffInput.live;
  const { elb, ec2, timings } = rig.aws;
  const [{ arn }] = targetGroups;
  const Id = ec2.subnet(balancers[0].subnets[0].subnetId).cidr.replace(/0\/\d+$/, "99");
  timings.targetInitialMs = 0;
  elb.addTargets({ TargetGroupArn: arn, Targets: [{ Id }] });
  const live = new LiveTargets(systemClock);
  await live.read(rig.reads, bindingTo(arn));
  elb.answers = () => false;
  await live.read(rig.reads, bindingTo(arn));

  expect([...live.targets.values()]).toMatchObject([{ id: Id, state: "unhealthy.draining" }]);
  expect([...live.tampered]).toEqual([]);
  const reading = await new Balancers(() => rig.reads, systemClock).targetsOf(bindingTo(arn), 0);
  expect(progressOf(reading, [Id], "clear")).toBe("registered");
  await rig.apply(own, { ...edge, isDeleting: true });
});

test.each([
  ["ScalingActivityInProgressFault", 400, "unavailable"],
  ["OptimisticLockException", 400, "unavailable"],
  ["WAFUnavailableEntityException", 400, "unavailable"],
  ["IdempotentCallInProgressFault", 500, "unavailable"],
  ["PriorRequestNotCompleteException", 429, "throttled"],
  // These last for minutes, so the object that meets them must be set aside as if it were at fault.
  ["CapacityReservationPendingException", 400, "invalid"],
  ["TrustStoreNotReadyException", 400, "invalid"],
])("%s passes by itself, and nobody is asked to correct anything", (name, httpStatusCode, kind) => {
  const error = new AwsError("service", "Operation", { name, $metadata: { httpStatusCode } });
  expect([error.kind, explainFailure(error).remedy]).toEqual([kind, expect.stringMatching(/^AWS is still busy/)]);
});

test.each([
  ["NoSuchEntityException", 404, "not-found"],
  ["QueueDoesNotExist", 400, "not-found"],
  ["KmsThrottled", 400, "throttled"],
  ["KmsAccessDenied", 400, "denied"],
  ["OverLimit", 403, "quota"],
])("%s (%d), whose name follows no pattern, is %s", (name, httpStatusCode, kind) => {
  expect(new AwsError("service", "Operation", { name, $metadata: { httpStatusCode } }).kind).toBe(kind);
});
