import type { Change } from "../../changes/change.ts";
import { countOf, listInWords } from "../../common/text.ts";
import type { ChangeReason, ZonalRequest } from "./api.ts";

function update(name: string, operation: string, why: ChangeReason, ...differences: Change["differences"]): Change {
  return { action: "update", operation, resource: `node group ${name}`, differences, ...why };
}

/** The changes that the writer records. Dry runs and plans show the same ones. */
export const groupChanges = {
  setDesired: (name: string, { from, to }: { from: number; to: number }, why: ChangeReason): Change =>
    update(name, "SetDesiredCapacity", why, { field: "size", from: `${from}`, to: `${to}` }),

  launchInZone: (name: string, { zone, units }: Omit<ZonalRequest, "token">, why: ChangeReason): Change =>
    update(name, "LaunchInstances", why, { field: `size in ${zone}`, to: `${units}` }),

  protect: (name: string, instanceIds: readonly string[], on: boolean, why: ChangeReason): Change =>
    update(name, "SetInstanceProtection", why, {
      field: `scale-in protection of ${countOf(instanceIds.length, "instance")} (${listInWords(instanceIds)})`,
      from: `${!on}`,
      to: `${on}`,
    }),

  terminate: (name: string, instanceId: string, why: ChangeReason, size?: { from: number; to: number }): Change => ({
    action: "delete",
    operation: "TerminateInstanceInAutoScalingGroup",
    resource: `instance ${instanceId} of node group ${name}`,
    differences: size ? [{ field: "size", from: `${size.from}`, to: `${size.to}` }] : [],
    ...why,
  }),

  suspendRebalancing: (name: string, why: ChangeReason): Change =>
    update(name, "SuspendProcesses", why, { field: "suspended processes", to: "AZRebalance" }),
};

/** Whether a change is to the group or one of its instances. The journal stores no more than `resource` to tell by. */
export const concernsGroup = ({ resource }: Pick<Change, "resource">, name: string): boolean =>
  resource === `node group ${name}` || resource.endsWith(` of node group ${name}`);
