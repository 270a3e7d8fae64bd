// Karpenter terminates a node as soon as its pods have gone, whether or not it has drained as a target.

import { nodePoolLabel } from "../../../api/karpenter.ts";
import { keyOf } from "../../../api/ref.ts";
import { daemonSets, nodes } from "../../../api/resources.ts";
import { labelValue } from "../../../api/selector.ts";
import { balancerTypeFor, deregistrationMarginSeconds } from "../../../api/targets.ts";
import type { Toleration } from "../../../api/wire.ts";
import { groupBy, unique } from "../../../common/collections.ts";
import { command } from "../../../common/command.ts";
import { countOf, listInWords } from "../../../common/text.ts";
import type { KubeClient } from "../../../kube/client.ts";
import type { CheckContext } from "../context.ts";
import type { Finding } from "../finding.ts";

/** The chart's values as its DaemonSet shows them, with at least this delay, and the taints of these nodes. */
async function valuesFor(
  kube: KubeClient,
  needed: { readonly nodes: ReadonlySet<string>; readonly seconds: number },
  namespace: string | undefined,
): Promise<{ terminationDelaySeconds: number; tolerations: Toleration[] }> {
  const pod = (await kube.list(daemonSets, { namespace }))
    .map(({ spec }) => spec?.template)
    .find((one) => labelValue(one?.metadata?.labels, "app.kubernetes.io/name") === "termination-delay")?.spec;
  const keys = (await kube.list(nodes, { labelSelector: nodePoolLabel }))
    .filter(({ metadata }) => needed.nodes.has(metadata.name))
    .flatMap(({ spec }) => spec?.taints?.map(({ key }) => key) ?? [])
    .filter((key) => !/^(karpenter\.sh|node\.kubernetes\.io)\//.test(key));
  return {
    terminationDelaySeconds: Math.max(needed.seconds, pod?.containers[0]?.lifecycle?.preStop?.sleep?.seconds ?? 0),
    tolerations: [
      ...(pod?.tolerations ?? []).filter(({ key }) => !keys.includes(key ?? "")),
      ...unique(keys).map((key) => ({ key, operator: "Exists" })),
    ],
  };
}

export async function* checkKarpenterTargets(context: CheckContext): AsyncGenerator<Finding<"TGB006">> {
  // The remedy is a value of Ballast's chart.
  const installation = context.session.installationOf("load-balancers");
  if (installation?.program !== "ballast") return;
  const { caches } = (await context.balancing()).scope;
  const podsByNode = groupBy(caches.podCache.values(), ({ node }) => node);
  const exposed = (await context.bindings()).reports.flatMap(({ desired: { binding, targets } }) => {
    const seconds = deregistrationMarginSeconds[balancerTypeFor(binding.spec.targetGroupProtocol)];
    return (binding.spec.targetType === "instance" ? targets : []).flatMap(({ node }) => {
      const pool = labelValue(node?.labels, nodePoolLabel);
      // A node that is being removed has lost its pods already.
      if (!node || !pool || node.isLeaving) return [];
      const waits = podsByNode
        .get(node.name)
        ?.some(({ sleepSeconds = 0, containersReady }) => containersReady && sleepSeconds >= seconds);
      return waits ? [] : [{ pool, node: node.name, binding: keyOf(binding), seconds }];
    });
  });
  if (exposed.length === 0) return;
  const { namespace, labels } = installation.deployment.metadata;
  const release = labelValue(labels, "app.kubernetes.io/instance") ?? "ballast";
  const seconds = exposed.reduce((longest, one) => Math.max(longest, one.seconds), 0);
  const needed = { nodes: new Set(exposed.map(({ node }) => node)), seconds };
  const values = JSON.stringify(await valuesFor(context.session.kube, needed, namespace));
  const upgrade = ["upgrade", release, "charts/ballast", `--namespace=${namespace}`, "--reset-then-reuse-values"];
  for (const [name, found] of groupBy(exposed, ({ pool }) => pool)) {
    const count = countOf(
      unique(found.map(({ node }) => node)).length,
      "node is an instance target",
      "nodes are instance targets",
    );
    const bindings = listInWords(unique(found.map(({ binding }) => binding)).sort(), "and", 3);
    yield {
      code: "TGB006",
      subject: { kind: "NodePool", name },
      evidence: `${count} of ${bindings}, with no running pod that makes Karpenter wait for the load balancer. A removal loses the requests that still reach the node.`,
      fix: "Use ip targets, or delay each termination with the chart, from the root of your checkout.",
      commands: [command("helm", ...upgrade, `--set-json=karpenter=${values}`)],
    };
  }
}
