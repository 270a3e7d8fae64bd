import { discoveryTag } from "../../support/scaling.ts";
import { Space, type World } from "../../support/world.ts";

/** Deployments shaped like those of the two controllers that Ballast replaces. They have no pods. */
export async function addUpstreamDeployments({ kube, clusterName }: Pick<World, "kube" | "clusterName">) {
  const system = new Space(kube, "kube-system");
  const deploy = (name: string, container: object) =>
    system.deployment(name, {
      replicas: 0,
      podSpec: { containers: [{ name: "main", image: `mirror.example/${name}:v1`, ...container }] },
    });
  await system.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "facts" }, data: { name: clusterName } });
  await deploy("aws-load-balancer-controller", {
    env: [{ name: "CLUSTER", valueFrom: { configMapKeyRef: { name: "facts", key: "name" } } }],
    args: ["--cluster-name=$(CLUSTER)", "--feature-gates=ALBTargetControlAgent=true", "--from-the-future", "1"],
  });
  await deploy("cluster-autoscaler", {
    command: ["./cluster-autoscaler", "--v=4", `--node-group-auto-discovery=asg:tag=${discoveryTag}`],
  });
}
