import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { UserError } from "../../../src/common/errors.ts";
import { checkTakeover } from "../../../src/diagnosis/doctor/checks/takeover.ts";
import { runCheck } from "../../../src/diagnosis/doctor/run-checks.ts";
import { explainPod } from "../../../src/diagnosis/explain/pod.ts";
import { hasFindings, sectionOf, withSkippedApart } from "../../../src/diagnosis/plan/section.ts";
import { readArguments } from "../../../src/diagnosis/session/flags.ts";
import { valueOrThrow } from "../../../src/diagnosis/session/read-result.ts";
import { Session } from "../../../src/diagnosis/session/session.ts";
import { envForTest } from "../../support/loopback.ts";
import { refuse, stubCluster } from "../kube/stub-server.ts";

/** By plural: the objects, or the status that refuses them. */
async function scalingIn(lists: Record<string, object[] | number>, ...flags: string[]) {
  envForTest({
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_ENDPOINT_URL: "http://127.0.0.1:1",
    AWS_ACCESS_KEY_ID: "test",
    AWS_SECRET_ACCESS_KEY: "test",
    AWS_PROFILE: undefined,
  });
  const { dir } = await stubCluster(async ({ url = "" }, response) => {
    const plural = url.replace(/\?.*/, "").replace(/.*\//, "");
    const items = lists[plural] ?? [];
    // The slowest answer is the one that must still be waited for.
    if (plural === "services") await sleep(100);
    if (typeof items === "number") refuse(response, items);
    else response.end(JSON.stringify({ metadata: { resourceVersion: "1" }, items }));
  });
  const typed = readArguments(
    [`--kubeconfig=${join(dir, "config")}`, "--aws-region=us-west-2", ...flags],
    () => undefined,
  );
  const session = await Session.open({ typed, deployments: [], namespace: undefined, progress: () => {} });
  onTestFinished(() => session.close());
  return session.scaling();
}

const groups = "--nodes=0:3:main";
const metadata = { namespace: "shop", name: "web" };
const targetgroupbindings = [{ metadata, spec: { targetGroupARN: "arn", serviceRef: { name: "web", port: 80 } } }];

test.each([
  ["targetgroupbindings", { targetgroupbindings: 403 }],
  ["services", { targetgroupbindings, services: 403 }],
])("the autoscaler is read by a user who may not list %s, and what is unread is named", async (plural, lists) => {
  expect(valueOrThrow(await scalingIn(lists, groups)).unread).toEqual([
    expect.stringContaining(`Cannot list ${plural}`),
  ]);
});

test("the autoscaler is not read without pods", async () => {
  expect(await scalingIn({ pods: 403 }, groups)).toMatchObject({ state: "unread" });
});

test("no removal is held back for Services that are still being listed", async () => {
  const { traffic, unread } = valueOrThrow(await scalingIn({ targetgroupbindings }, groups));
  expect([traffic.staleness(), unread]).toEqual([undefined, []]);
});

test("an autoscaler whose groups are named in a Secret is unread, and not absent", async () => {
  const container = {
    name: "cluster-autoscaler",
    args: ["--node-group-auto-discovery=asg:tag=$(TAG)"],
    env: [{ name: "TAG", valueFrom: { secretKeyRef: { name: "facts", key: "tag" } } }],
  };
  const deployments = [{ metadata, spec: { template: { spec: { containers: [container] } } } }];
  expect(await scalingIn({ deployments })).toEqual({ state: "unread", reason: expect.stringContaining("$(TAG)") });
  expect(await scalingIn({})).toMatchObject({ state: "absent" });
});

test.each([
  ["FactUnreadable", false, ["Ingress shop/web: Denied."]],
  ["NodeGroupUnreadable", false, ["Ingress shop/web: Denied."]],
  ["NoUsableSubnets", true, []],
])("a plan tells a failed read from a finding: %s", (code, isFinding, unread) => {
  const problems = [
    { code, subject: { apiVersion: "v1", kind: "Ingress", ...metadata }, evidence: "Denied.", remedy: "" },
  ];
  const part = withSkippedApart({ sections: [sectionOf("Ingress shop/web", { problems })], unread: [] });
  expect([part.sections.some(hasFindings), part.unread]).toEqual([isFinding, unread]);
});

const gate = "target-health.elbv2.k8s.aws/web";

test.each([
  ["has no gate", [], "False", false],
  ["has passed its gate", [gate], "True", false],
  ["waits at another program's gate", ["example.com/warm"], "False", false],
  ["waits for its target", [gate], "False", true],
])(
  "whether unread targets leave explain without an answer for a pod that %s",
  async (_, gates, status, isUnanswered) => {
    const { kube } = await stubCluster((_request, response) => refuse(response, 403));
    const pod = {
      metadata,
      spec: { nodeName: "a", containers: [], readinessGates: gates.map((conditionType) => ({ conditionType })) },
      status: { conditions: gates.map((type) => ({ type, status })) },
    };
    expect(await explainPod({ kube } as never, pod)).toMatchObject({
      isUnanswered,
      unread: [expect.stringContaining("403")],
    });
  },
);

function takeoverIn(session: object, stacks: object[]) {
  const upstream = {
    program: "aws-load-balancer-controller",
    ref: { kind: "Deployment", ...metadata },
    isRunning: true,
    controllers: ["load-balancers"],
    flags: { ignored: [], given: new Map() },
  };
  const context = {
    session: { ...session, installations: [upstream] },
    stacks: async () => ({ stacks, skippedChecks: [] }),
    bindings: async () => ({ reports: [], skippedChecks: [] }),
    nodeRules: async () => ({ changes: [] }),
  };
  return runCheck("takeover", checkTakeover(context as never));
}

test.each([
  ["everything was read", undefined, [], "passed"],
  ["some Deployments were not read", "Denied.", [], "not-checked"],
  ["a part of a load balancer was not read", undefined, [new UserError("Denied.")], "not-checked"],
])("the takeover check, when %s", async (_, installationsUnread, unread, status) => {
  const { kube } = await stubCluster((_request, response) => refuse(response, 404));
  const snapshot = {
    stack: { source: "ingress", name: "shop/web" },
    candidates: [],
    desiredState: { unread },
  };
  const result = await takeoverIn({ kube, installationsUnread }, [
    { snapshot, problems: [], plan: { steps: [], waits: [] } },
  ]);
  expect(result).toMatchObject({ status, reasons: status === "passed" ? [] : [expect.stringContaining("Denied.")] });
});

test.each([
  ["that upstream serves blocks the takeover", 200, "found"],
  ["that may not be listed leaves the takeover unchecked", 403, "not-checked"],
])("a GlobalAccelerator %s", async (_, code, status) => {
  const items = [{ metadata: { ...metadata, finalizers: ["aga.k8s.aws/resources"] } }];
  const resources = [{ name: "globalaccelerators", kind: "GlobalAccelerator", namespaced: true }];
  const { kube } = await stubCluster(({ url = "" }, response) => {
    if (url.includes("gateway")) refuse(response, 404);
    else if (url.includes("/globalaccelerators") && code === 403) refuse(response, 403);
    else response.end(JSON.stringify({ metadata: {}, items, resources }));
  });
  expect((await takeoverIn({ kube }, [])).status).toBe(status);
});
