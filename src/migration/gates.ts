import { pods } from "../api/resources.ts";
import type { Pod } from "../api/wire.ts";
import { gatePrefix } from "../balancing/targets/decide/cluster.ts";
import type { KubeClient } from "../kube/client.ts";

export interface Gate {
  readonly pod: Pod["metadata"];
  readonly type: string;
  /** The key of its binding. */
  readonly binding: string;
  readonly isOpen: boolean;
}

export async function readGates(kube: KubeClient): Promise<Gate[]> {
  const gates: Gate[] = [];
  for await (const { items } of kube.pages(pods, { pageSize: 500 })) {
    for (const { metadata, spec, status } of items.filter((pod) => !pod.metadata.deletionTimestamp)) {
      const { namespace, name, uid } = metadata;
      for (const { conditionType: type } of spec?.readinessGates ?? []) {
        if (!type.startsWith(gatePrefix)) continue;
        const isOpen = status?.conditions?.some((one) => one.type === type && one.status === "True") ?? false;
        gates.push({
          pod: { namespace, name, uid },
          type,
          binding: `${namespace}/${type.slice(gatePrefix.length)}`,
          isOpen,
        });
      }
    }
  }
  return gates;
}
