import { deviceClasses, resourceClaims, resourceClaimTemplates, resourceSlices } from "../api/devices.ts";
import { qualifiedName, type Resource } from "../api/resources.ts";
import type { Cache, Watches } from "../kube/watches.ts";
import type { DeviceSupport, UnreadKind } from "./fit/devices.ts";
import type { ClusterState } from "./fit/index.ts";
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
export function watchDevices(watches: Watches, { observe }: ClusterState): () => Promise<void> {
  const classes = watches.cache(deviceClasses, { trim: trimDeviceClass, optional: true });
  const later = { optional: true, after: classes };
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
