import { pods } from "../../src/api/resources.ts";
import { countOf } from "../../src/common/text.ts";
import { applyExample, type Guide } from "./guide.ts";

export async function tourZonePinnedPod(guide: Guide): Promise<void> {
  const { sandbox, screen } = guide;
  const { instances } = sandbox.aws.ec2;
  screen.chapter("A pod needs a node in its volume's zone", "kubectl apply -f examples/zone-pinned-pod.yaml");
  const before = new Set(instances.keys());
  await applyExample(sandbox, "zone-pinned-pod.yaml");
  const nodeName = await guide.until("the pinned pod to run", async () => {
    const pod = await sandbox.kube.get(pods, { namespace: "monitoring", name: "prometheus-0" });
    return pod?.status?.phase === "Running" && pod.spec?.nodeName;
  });
  const launched = [...instances.values()].filter(({ id }) => !before.has(id));
  const home = launched.find(({ privateDnsName }) => privateDnsName === nodeName);
  screen.done(
    `prometheus-0 runs on a new ${home?.type} in ${home?.zone}, after ${countOf(launched.length, "launch", "launches")}`,
  );
}
