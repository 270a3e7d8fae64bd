import { Registry } from "prom-client";
import { expect, onTestFinished, test } from "vitest";
import { connectAws } from "../../../src/aws/connect.ts";
import { systemClock } from "../../../src/common/clock.ts";
import { commandLine } from "../../../src/common/command.ts";
import { fixForProblem } from "../../../src/diagnosis/doctor/checks/group-fixes.ts";
import { checkVcpus } from "../../../src/diagnosis/doctor/checks/vcpus.ts";
import { runCheck } from "../../../src/diagnosis/doctor/run-checks.ts";
import { trimPod } from "../../../src/scaling/fit/index.ts";
import { mismatches } from "../../../src/scaling/groups/decide/problems.ts";
import { workloadKey } from "../../../src/scaling/launches/decide/workload-key.ts";
import { priorityProblems, problemsOf } from "../../../src/scaling/status/problems.ts";
import { zoneProblem } from "../../../src/scaling/traffic/decide/served-zones.ts";
import { pod } from "../../support/manifests.ts";
import { startRig } from "../node-groups/rig.ts";

const [standard, standardSpot, graphics] = ["L-1216C47A", "L-34B43A08", "L-DB2E81BA"];

test.each([
  ["has room", { desired: 4 }, { [standard]: 10 }, []],
  ["has used nine tenths", { desired: 9 }, { [standard]: 20 }, [`${standard} --desired-value 30`]],
  ["lacks room for one more node", { desired: 2 }, { [standard]: 5 }, [`${standard} --desired-value 20`]],
  ["is of a class with no quota at all", { type: "g5.xlarge" }, { [graphics]: 0 }, [`${graphics} --desired-value 40`]],
  ["can turn to another class", { types: ["g5.xlarge", "m5.xlarge"] }, { [graphics]: 0 }, []],
  ["does not use the market that is spent", { desired: 1 }, { [standardSpot]: 0 }, []],
  ["cannot grow anyway", { min: 2, desired: 2, max: 2 }, { [standard]: 4 }, []],
])("the vCPU quotas of a group that %s", async (_, options, quotas, asked) => {
  const rig = await startRig();
  for (const [code, value] of Object.entries(quotas)) rig.aws.vcpuQuotas.set(code, value);
  rig.add("main", options);
  await rig.pass(2);
  const { region, credentials, endpoint } = rig.aws.clientConfig();
  const endpoints = { EC2: endpoint, "Service Quotas": endpoint };
  const aws = await connectAws({ clock: systemClock, metrics: new Registry(), region, credentials, endpoints });
  onTestFinished(() => aws.close());
  const context = { session: { aws: async () => aws }, scaling: async () => ({ input: await rig.refresh() }) };

  const { findings, reasons } = await runCheck("vcpus", checkVcpus(context as never));

  expect(reasons).toEqual([]);
  expect(findings.map(({ commands }) => commands[0]?.split("--quota-code ")[1])).toEqual(asked);
});

test("a group that can turn to a class with no known quota is not said to be limited", async () => {
  const offerings = ["p5.48xlarge", "g5.xlarge"].map((name) => ({ type: { name, cpus: 4 } }));
  const groups = [{ name: "gpu", market: "spot", minSize: 0, maxSize: 2, offerings }];
  const context = { session: { aws: async () => ({}) }, scaling: async () => ({ input: { groups } }) };
  expect(await runCheck("vcpus", checkVcpus(context as never))).toMatchObject({
    status: "not-checked",
    reasons: [expect.stringContaining("group gpu")],
  });
});

const waiting = trimPod(pod("web"));
const status = { apiVersion: "v1", kind: "ConfigMap", namespace: "kube-system", name: "status" };

/** The code of each problem, with the command that doctor offers for it. */
const commandsFor = (problems, groups = []) =>
  problems.map((one) => `${one.code}: ${fixForProblem(one, groups, undefined).commands.map(commandLine).join(" && ")}`);

function problemsOfGroup({ group = {}, unregistered = [], halt = undefined, outcomes = new Map(), ...readiness }) {
  const groups = [{ group: { name: "web-spot", offerings: [], suspended: [], ...group }, launches: [], ...readiness }];
  return problemsOf(
    { readiness: { halt, groups }, unregistered, outcomes, record: { strikes: [], backoffs: [] } } as never,
    status,
  );
}

const priorities = (tiers, ref = status) =>
  priorityProblems({ ref, priorities: tiers } as never, [{ name: "web" }] as never);
const undeclared = {
  extraTaints: [{ key: "gpu", effect: "NoSchedule" }],
  missingTaints: [],
  missingLabels: ["team"],
  missingResources: [],
};

test.each(
  [
    [problemsOfGroup({ stuck: "no capacity" }), [/^GroupUnfilled: .* describe-scaling-activities \S+=web-spot /]],
    [
      problemsOfGroup({ unregistered: [{ group: "web", instance: { id: "i-3" }, keptBecause: "i-4 is not" }] }),
      [/^InstanceNeverJoined: .* get-console-output --instance-id i-3 /],
    ],
    [
      problemsOfGroup({
        group: { offerings: [{}, {}] },
        launches: [{ gamble: true, demands: [workloadKey(waiting)] }],
        outcomes: new Map([[waiting, {}]]),
      }),
      [/^InstanceSizesDiffer: ballast explain nodegroup\/web-spot$/],
    ],
    [problemsOfGroup({ halt: "half of the nodes are unready" }), [/^ClusterUnhealthy: kubectl get nodes$/]],
    [priorities(undefined), [/^PriorityConfigMapInvalid: .* create configmap status/]],
    [
      priorities({ faults: [], tierOf: () => undefined }, { ...status, uid: "1" }),
      [/^PriorityConfigMapNoGroupMatched: .* edit configmap status$/],
    ],
    [
      mismatches("it's", undeclared as never).map((one) => ({ ...one, subject: status })),
      [
        /^NodeGroupMismatch: aws autoscaling create-or-update-tags --tags '\[.*taint\/gpu.*\]'$/,
        /explain 'nodegroup\/it'\\''s'$/,
      ],
    ],
    [
      [
        zoneProblem(
          { namespace: "shop", name: "web" } as never,
          { node: { labels: { "topology.kubernetes.io/zone": "a" } } } as never,
          [{ targetGroup: "t", zones: new Set(["b"]) }],
        ),
      ],
      [/^ZoneNotServed: ballast explain -n shop pod\/web$/],
    ],
  ].map(([problems, expected]) => [problems[0].code, problems, expected]),
)("the command for %s", (_, problems, expected) => {
  expect(commandsFor(problems)).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});

test("the command for a group that does not exist lists those that do", async () => {
  const rig = await startRig(["--nodes=0:1:wbe"]);
  expect(commandsFor((await rig.refresh()).problems)).toEqual([
    expect.stringMatching(/^NodeGroupNotFound: aws autoscaling describe-auto-scaling-groups /),
  ]);
});

test.each([
  ["whose value is the key of another", "team"],
  ["whose key is too long to be quoted whole", `a.long.example.com/${"k".repeat(55)}`],
])("the command for a bad tag %s deletes that tag", async (_, name) => {
  const rig = await startRig();
  const key = `k8s.io/cluster-autoscaler/node-template/resources/${name}b`;
  rig.add("web", { tags: { team: "a", [key.replace(/b$/, "a")]: "1", [key]: "team" } });
  const tags = [{ ResourceId: "web", ResourceType: "auto-scaling-group", Key: key }];
  const { problems, groups } = await rig.refresh();
  expect(commandsFor(problems, groups)).toEqual([
    `InvalidNodeGroupTag: aws autoscaling delete-tags --tags '${JSON.stringify(tags)}'`,
  ]);
});
