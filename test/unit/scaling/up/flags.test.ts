import { expect, test } from "vitest";
import { readInvocation } from "../../../../src/runtime/invocation.ts";
import { autoscalerController } from "../../../../src/scaling/controller.ts";
import { scaleDownFlags } from "../../../../src/scaling/down/flags.ts";
import { foreignFlags } from "../../../../src/scaling/foreign-flags.ts";
import { groupFlags } from "../../../../src/scaling/groups/flags.ts";
import { scaleUpFlags } from "../../../../src/scaling/up/flags.ts";
import { capturedLog } from "../../../support/log.ts";

const check = (line) =>
  autoscalerController.check(readInvocation(line.split(" ").filter(Boolean), [autoscalerController]));

test("the arguments of a stock Cluster Autoscaler install are accepted", () => {
  const line = `--cloud-provider=aws --namespace=kube-system --logtostderr=true --stderrthreshold=info --v=4
    --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/prod
    --expander=priority,least-waste --balance-similar-node-groups --skip-nodes-with-system-pods=false
    --enable-provisioning-requests=false --feature-gates=DynamicResourceAllocation=true --log_file_max_size=10`;
  expect(() => check(line.replaceAll("\n", " "))).not.toThrow();
});

test.each([
  [
    "kOps",
    `--balance-similar-node-groups=false --emit-per-nodegroup-metrics=false --cloud-provider=aws --expander=priority
    --aws-use-static-instance-list=false --nodes=0:2:nodes-a.prod.k8s.local --ignore-daemonsets-utilization=false
    --scale-down-utilization-threshold=0.5 --skip-nodes-with-custom-controller-pods=true --new-pod-scale-up-delay=0s
    --scale-down-delay-after-add=10m0s --max-node-provision-time=15m0s --cordon-node-before-terminating=true`,
  ],
  ["an older release", "--parallel-drain=true --max-empty-bulk-delete=30 --node-autoprovisioning-enabled=false -v=2"],
])("so are those of %s", (_, line) => {
  expect(() => check(line.replaceAll("\n", " "))).not.toThrow();
});

test.each([
  ["--expander=grpc", "--expander: The grpc expander is not supported"],
  ["--expander=least-waist", "Write least-waste, most-pods, least-nodes, random, priority or price"],
  ["--cores-total=100", '--cores-total: "100" is not a range'],
  ["--memory-total=9:3", "the smaller first"],
  ["--scan-interval=10", "Write numbers with units"],
  ["--scan-interval=0", "Write 10ms or more"],
  ["--namespace=Kube_System", "is not a Kubernetes name"],
  ["--enable-proactive-scaleup", "--enable-proactive-scaleup: Ballast does not support it"],
  ["--scheduler-config-file=/etc/config", "default scheduler profile"],
  ["--balancing-label=a --balancing-ignore-label=b", "Keep one"],
  ["--leader-elect-renew-deadline=20s", "shorter than --leader-elect-lease-duration"],
  ["--allowed-scheduler-names=a --bypassed-scheduler-names=b", "Add it to --allowed-scheduler-names"],
])("%s is refused with a remedy", (line, message) => {
  expect(() => check(line)).toThrow(message);
});

test("no flag is declared twice", () => {
  const names = [groupFlags, scaleUpFlags, scaleDownFlags, foreignFlags].flatMap((table) => Object.keys(table));
  expect(names.filter((name, index) => names.indexOf(name) !== index)).toEqual([]);
});

test("with no group configured, the controller touches nothing and says so", async () => {
  const { log, said } = capturedLog();
  expect(await autoscalerController.create({ given: new Map(), log })).toBeUndefined();
  expect(said("info")).toEqual([expect.stringContaining("is idle")]);
});
