import { deviceClasses, resourceClaims, resourceClaimTemplates, resourceSlices } from "../api/devices.ts";
import { qualifiedName, type Resource } from "../api/resources.ts";
import type { Cache, Watches } from "../kube/watches.ts";
import type { DeviceSupport, UnreadKind } from "./fit/devices.ts";
import type { ClusterState, Pod } from "./fit/index.ts";
import {
  trimDeviceClass,
  trimResourceClaim,
  trimResourceClaimTemplate,
  trimResourceSlice,
} from "./fit/trim/devices.ts";

function unreadOf(resource: Resource, { fresh, state }: Cache<unknown>): UnreadKind | undefined {
  const cause = state === "forbidden" || state === "not-served" ? state : "interrupted";
  return fresh ? undefined : { name: qualifiedName(resource), cause };
}

/**
 * Follows dynamic resource allocation, which a cluster may lack and a role may not grant.
 * @returns what to await before a plan. It loads CEL once the cluster has a DeviceClass.
 */
export function watchDevices(watches: Watches, state: ClusterState): () => Promise<void> {
  const { observe } = state;
  const claimsDevices = ({ shape }: Pod): boolean => shape.deviceClaims.length > 0;
  const isNeeded = (): boolean =>
    [...state.pending.values()].some(claimsDevices) ||
    [...state.nodes.values()].some(({ pods }) => pods.some(claimsDevices));
  const classes = watches.cache(deviceClasses, { trim: trimDeviceClass, optional: true, isNeeded });
  const later = { optional: true, isNeeded, after: classes };
  const slices = watches.cache(resourceSlices, { ...later, trim: trimResourceSlice });
  const claims = watches.cache(resourceClaims, { ...later, trim: trimResourceClaim });
  const templates = watches.cache(resourceClaimTemplates, { ...later, trim: trimResourceClaimTemplate });
  classes.onChange(observe.deviceClass);
  slices.onChange(observe.resourceSlice);
  claims.onChange(observe.resourceClaim);
  templates.onChange(observe.resourceClaimTemplate);

  let compile: DeviceSupport["compile"];
  const report = (): void =>
    observe.deviceSupport({
      unread: unreadOf(deviceClasses, classes) ?? unreadOf(resourceSlices, slices) ?? unreadOf(resourceClaims, claims),
      templatesUnread: unreadOf(resourceClaimTemplates, templates),
      compile,
    });
  for (const cache of [classes, slices, claims, templates]) cache.onState(report);
  report();
  return async () => {
    if (compile || classes.size === 0) return;
    compile = (await import("./fit/cel/compile.ts")).compileSelector;
    report();
  };
}
