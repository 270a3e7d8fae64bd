// What a Node's `spec.providerID` tells, as in aws:///us-west-2a/i-0123456789abcdef0.
import type { Node } from "./wire.ts";

/** Fargate and hybrid nodes have none. */
export function instanceIdOf(providerId: string | undefined): string | undefined {
  return /^aws:\/\/\/?(?:[^/]*\/){0,2}(i-[0-9a-z]+)(?:\/[^/]*)?$/.exec(providerId ?? "")?.[1];
}

export function regionOfNodes(nodes: readonly Node[]): string | undefined {
  return nodes
    .filter(({ spec }) => spec?.providerID?.startsWith("aws:"))
    .map(
      ({ metadata, spec }) =>
        metadata.labels?.["topology.kubernetes.io/region"] ??
        // Every zone's name begins with its region's, also in Local Zones and Wavelength.
        /^aws:\/\/\/?([a-z]+(?:-[a-z]+)+-\d+)/.exec(spec?.providerID ?? "")?.[1],
    )
    .find(Boolean);
}
