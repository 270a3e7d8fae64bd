import { milliValue, wholeValue } from "../../../api/quantity.ts";
import type { KubeObject, PodTemplateSpec } from "../../../api/wire.ts";
import { type Pod, trimPod } from "../../fit/index.ts";

/** For one object. Each pod is placed anew in every plan, and for every node that might be removed. */
export const mostPods = 10_000;
/** For all buffers together, and for the requests that one plan tries. */
export const mostPodsInAll = 30_000;

export const figure = (count: number): string => count.toLocaleString("en-US");

/** In the scheduler's units. Undefined when it is no quantity. */
export const amountOf = (resource: string, quantity: string | number | undefined): number | undefined =>
  resource === "cpu" ? milliValue(quantity) : wholeValue(quantity);

/**
 * One imaginary pod of a template. A generic ephemeral volume is left out, since its claim comes only with a real pod.
 * @param workload names it in the launch record, by which launches that do not help are counted
 */
export function samplePod(
  { apiVersion = "", kind = "", metadata }: KubeObject,
  template: PodTemplateSpec,
  workload: string,
): Pod {
  const { namespace, name, uid = "", creationTimestamp } = metadata;
  const ownerReferences = [{ apiVersion, kind, name: workload, uid, controller: true }];
  const volumes = template.spec?.volumes?.filter(({ ephemeral }) => !ephemeral);
  const pod = trimPod({
    metadata: { labels: template.metadata?.labels, namespace, name, uid, creationTimestamp, ownerReferences },
    spec: { containers: [], ...template.spec, volumes, nodeName: undefined, priority: 0 },
  });
  return { ...pod, imaginary: true };
}

export const copiesOf = (sample: Pod, count: number): Pod[] => Array.from({ length: count }, () => ({ ...sample }));
