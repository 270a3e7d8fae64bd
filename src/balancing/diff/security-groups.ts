import { type Command, command } from "../../common/command.ts";
import { listInWords } from "../../common/text.ts";
import type { LiveSecurityGroup } from "../model/live.ts";
import { resourceIds } from "../model/stack-id.ts";
import { type Dependents, type DiffInput, tagsFor } from "./input.ts";
import { isAttachedTo, managedGroup } from "./managed-group.ts";
import { freeName } from "./names.ts";
import { type Step, type StepOrWait, step, type Wait, waitForAws } from "./step.ts";

export const nameSecurityGroup = ({ name }: { readonly name: string }): string => `security group ${name}`;

export function createSecurityGroup(diffInput: DiffInput): Step[] {
  const desired = diffInput.desired.securityGroup;
  if (!desired || managedGroup(diffInput)) return [];
  const name = freeName(diffInput.live.securityGroups, desired.name);
  const tags = tagsFor(diffInput, resourceIds.managedSecurityGroup, desired.tags);
  const description = "[k8s] Managed SecurityGroup for LoadBalancer";
  return [
    step({
      action: "create",
      resource: nameSecurityGroup({ name }),
      write: { operation: "CreateSecurityGroup", input: { name, description, tags } },
      after: (live, { id }) => ({ ...live, securityGroups: [...live.securityGroups, { id, name, tags, inbound: [] }] }),
    }),
  ];
}

function revocation({ id, foreign }: Dependents["groups"][number]): Command {
  const permissions = foreign.map(({ protocol, fromPort, toPort, source }) => ({
    IpProtocol: protocol,
    ...(protocol !== "-1" && { FromPort: fromPort, ToPort: toPort }),
    UserIdGroupPairs: [{ GroupId: source }],
  }));
  const flags = ["--group-id", id, "--ip-permissions", JSON.stringify(permissions)];
  return command("aws", "ec2", "revoke-security-group-ingress", ...flags);
}

/** Why AWS would refuse to delete the group now, if it would. */
export function inUse(
  group: Pick<LiveSecurityGroup, "id" | "name">,
  { interfaces, groups }: Dependents,
): Wait | undefined {
  const base = { code: "SecurityGroupInUse", resource: nameSecurityGroup(group) } as const;
  const subject = `Security group ${group.name} (${group.id}) cannot be deleted`;
  const naming = groups.filter(({ foreign }) => foreign.length > 0);
  if (naming.length > 0) {
    const evidence = `${subject}: a rule that Ballast did not make names it, in ${listInWords(naming.map(({ id }) => id))}.`;
    const remedy = ["Revoke that rule, and Ballast finishes by itself: ", ...naming.map(revocation)];
    return waitForAws({ ...base, evidence, remedy }, 0);
  }
  const users = [...interfaces, ...groups.map(({ id }) => id)];
  if (users.length === 0) return undefined;
  const remedy = "A deleted load balancer's interfaces go within minutes. Detach the group from anything else.";
  return waitForAws({ ...base, evidence: `${subject} while ${listInWords(users)} use it.`, remedy }, 300_000);
}

export function deleteSecurityGroups(diffInput: DiffInput): StepOrWait[] {
  const own = managedGroup(diffInput);
  return diffInput.live.securityGroups
    .filter((group) => group !== own && !isAttachedTo(diffInput.live.balancers, group))
    .map(
      (group) =>
        inUse(group, diffInput.statusReads.dependents(group.id)) ??
        step({
          action: "delete",
          resource: nameSecurityGroup(group),
          role: "side",
          write: { operation: "DeleteSecurityGroup", input: { id: group.id } },
          after: (live) => ({ ...live, securityGroups: live.securityGroups.filter(({ id }) => id !== group.id) }),
        }),
    );
}
