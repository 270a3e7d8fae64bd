import { afterEach, expect, test } from "vitest";
import { NotVisibleYet } from "../../../src/balancing/cloud/read-stack.ts";
import { addressesFor } from "../../../src/balancing/diff/retirement.ts";
import { stackKey } from "../../../src/balancing/model/stack-id.ts";
import { forecast } from "../../../src/balancing/stacks/decide/forecast.ts";
import { Timers } from "../../../src/common/timers.ts";
import { forThisFile } from "../../support/cluster.ts";
import { balancedService, ingress, path, settingsWith } from "../../support/sources.ts";
import { startRig } from "./rig.ts";

const rig = forThisFile(startRig);
const stack = { source: "ingress", name: "shop/edge" };
afterEach(() => rig.apply(stack, []));

const site = (annotations = {}, paths = [path("/", "web:80")]) =>
  ingress("edge", { paths, annotations: { "target-type": "ip", ...annotations } });
const office = { "inbound-cidrs": "203.0.113.0/24" };
const onlyOffice = { "conditions.web": '[{"field":"source-ip","sourceIPConfig":{"values":["203.0.113.0/24"]}}]' };

/** Reconciles that share their timers, under default settings. The first sees the rules as they are at time 0. */
async function reconciles(first) {
  let kept = {};
  const at = async (now, object, decide = forecast) => {
    const [diffInput, timers] = [await rig.look(stack, [object]), new Timers(kept, now)];
    const result = await decide({ ...diffInput, settings: settingsWith(), elapsedMs: timers.elapsedMs });
    kept = timers.toKeep(true);
    return result;
  };
  await rig.apply(stack, [first]);
  await at(0, first);
  return at;
}

const grants = ({ now }) => now.some(({ write }) => write.operation === "AuthorizeSecurityGroupIngress");

test("an edit that trades the security group's ranges for a rule's opens the group only once all nodes have the rule", async () => {
  const at = await reconciles(site(office));
  expect(grants(await at(600_000, site(onlyOffice)))).toBe(false);
  await rig.apply(stack, [site({ ...office, ...onlyOffice })]);
  expect(grants(await at(600_000, site(onlyOffice)))).toBe(false);
  expect(grants(await at(719_000, site(onlyOffice)))).toBe(false);
  expect(grants(await at(720_000, site(onlyOffice)))).toBe(true);
});

test("new ranges are admitted at once where the rules have not changed lately", async () => {
  const at = await reconciles(site(office));
  expect(grants(await at(120_000, site()))).toBe(true);
});

test("ranges that replace all the former ones wait for the rules of the same edit too", async () => {
  const at = await reconciles(site(office));
  expect(grants(await at(600_000, site({ ...onlyOffice, "inbound-cidrs": "198.51.100.0/24" })))).toBe(false);
});

test("a managed group that replaces the user's own admits nobody before the rules of the same edit are in place", async () => {
  const own = rig.aws.ec2.addSecurityGroup({ vpcId: rig.network.vpc.id, name: "own" }).id;
  const at = await reconciles(site({ "security-groups": own }));
  const { now, later } = await at(600_000, site(onlyOffice));
  const order = [...now, ...later].map(({ write }) => write.operation);
  expect(order.filter((operation) => /^(Authorize|DeleteRule|SetSecurityGroups)/.test(operation))).toEqual([
    "SetSecurityGroups",
    "DeleteRule",
    "AuthorizeSecurityGroupIngress",
    "SetSecurityGroups",
  ]);
});

test("the wait does not keep a source that the edit takes away", async () => {
  const at = await reconciles(site(office));
  const list = rig.aws.ec2.addPrefixList().id;
  const { now } = await at(1000, site({ "security-group-prefix-lists": list }));
  expect(now.map(({ write }) => write.operation)).toContain("RevokeSecurityGroupIngress");
});

test("a forecast starts no timer for what it has only pretended", async () => {
  const at = await reconciles(site({}, [path("/", "web:80"), path("/api", "api:80")]));
  await at(1000, site());
  const { waits, now } = await at(600_000, site());
  expect(now.map(({ write }) => write.operation)).not.toContain("DeleteBinding");
  expect(waits).toContainEqual(expect.objectContaining({ code: "Draining", until: { inMs: 120_000 } }));
});

test("a backend that returns is timed afresh when it next leaves, though a side step keeps failing", async () => {
  await rig.apply(stack, [site()]);
  const fault = rig.aws.faults.inject({ operation: "AddTags", effect: { error: "AccessDenied" } });
  const process = rig.start({ flags: { "min-target-group-drain-time": "5m" } });
  const unusedAfter = async (backend) => {
    rig.setObjects([site({ tags: "team=shop" }, [path("/", backend)])]);
    await process.reconcile(stack);
    return Object.keys(process.reader.states.get(stackKey(stack)).timers).filter((key) => key.startsWith("unused "));
  };
  const [left, returned] = [await unusedAfter("api:80"), await unusedAfter("web:80")];
  fault.remove();
  expect([left, returned]).toEqual([[expect.stringContaining("shop-web")], [expect.stringContaining("shop-api")]]);
});

test("further changes of the rules do not hold new ranges up for more than two minutes", async () => {
  const at = await reconciles(site(office));
  expect(grants(await at(1000, site()))).toBe(false);
  expect(grants(await at(121_000, site({}, [path("/", "web:80"), path("/new", "web:80")])))).toBe(true);
});

test("an Ingress that moves gets its new address only once all nodes have its rules", async () => {
  const at = await reconciles(site());
  const addresses = (diffInput) =>
    addressesFor(
      {
        ...diffInput,
        formerGroups: [{ resourceId: "", arn: "former" }],
        statusReads: { ...diffInput.statusReads, state: () => "active" },
      },
      { ...site(), addresses: [{ hostname: "old.example" }] },
    );
  expect(await at(119_000, site(), addresses)).toMatchObject({ code: "Propagating", until: { inMs: 1000 } });
  expect(await at(120_000, site(), addresses)).toMatchObject([{ hostname: expect.stringContaining("k8s-shop-edge") }]);
});

test("a new load balancer's rules count as changed, although they equal those of the one before", async () => {
  const at = await reconciles(site(office));
  await rig.apply(stack, []);
  await rig.apply(stack, [site(office)]);
  expect(grants(await at(600_000, site()))).toBe(false);
});

test("a redirect to HTTPS stays while the backend that is to replace it warms up", async () => {
  const https = { "listen-ports": '[{"HTTP":80},{"HTTPS":443}]' };
  const tls = { ...https, "certificate-arn": rig.aws.acm.addCertificate({ domains: ["edge.example.com"] }).arn };
  const cognito =
    '{"userPoolARN":"arn:aws:cognito-idp:us-west-2:111122223333:userpool/us-west-2_a","userPoolClientID":"b","userPoolDomain":"c"}';
  await rig.apply(stack, [site({ ...tls, "auth-type": "cognito", "auth-idp-cognito": cognito })]);
  const edited = [site({ ...tls, "target-type": "instance" })];
  const onPort80 = ({ diffInput }) =>
    diffInput.live.balancers[0].listeners
      .find(({ port }) => port === 80)
      .rules.map(({ actions }) => actions.at(-1).type);
  expect(onPort80(await rig.apply(stack, edited, { startsCold: true, once: true }))).toEqual(["redirect"]);
  expect(onPort80(await rig.apply(stack, edited))).toEqual(["forward"]);
});

test("an NLB's new backend gets five minutes for its first health checks before there is a Warning", async () => {
  const service = { source: "service", name: "shop/edge" };
  const edge = (type) => balancedService("edge", { annotations: { "nlb-target-type": type } });
  const [old] = (await rig.apply(service, edge("instance"))).diffInput.live.targetGroups;
  const diffInput = await rig.look(service, edge("ip"));
  const targets = (arn) => ({ healthy: Number(arn === old.arn), draining: 0 });
  const { waits } = await forecast({ ...diffInput, statusReads: { ...diffInput.statusReads, targets } });
  await rig.apply(service, { ...edge("ip"), isDeleting: true });
  expect(waits).toMatchObject([{ code: "BackendNotHealthy", patienceMs: 300_000 }]);
});

test("a listener that is listed and then not found is lag, and no mistake of the user's", async () => {
  await rig.apply(stack, [site()]);
  rig.aws.faults.inject({ operation: "DescribeRules", effect: { error: "ListenerNotFound" }, times: 1 });
  await expect(rig.look(stack, [site()])).rejects.toBeInstanceOf(NotVisibleYet);
});
