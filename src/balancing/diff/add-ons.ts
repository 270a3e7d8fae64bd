// WAF, Shield and reserved capacity. Each is left alone unless it is both desired and read.

import type { DesiredBalancer } from "../model/desired.ts";
import type { LiveBalancer } from "../model/live.ts";
import { editBalancer } from "./edits.ts";
import { type DiffInput, isActive } from "./input.ts";
import { nameBalancer, pairBalancers } from "./pairing.ts";
import { type CreateResult, type Step, type StepOrWait, step, type Write, waitForAws } from "./step.ts";

const protectionName = "managed by aws-load-balancer-controller";
const ourProtectionNames = [protectionName, "managed by aws-alb-ingress-controller"];

function update(
  balancer: LiveBalancer,
  [field, from, to]: [string, string, string],
  write: Write,
  result: (made: CreateResult) => Partial<LiveBalancer>,
): Step[] {
  const after: Step["after"] = (live, made) => editBalancer(live, balancer.arn, () => result(made));
  const differences = [{ field, from, to }];
  return [step({ action: "update", resource: nameBalancer(balancer), differences, role: "side", write, after })];
}

function setWebAcl({ webAcl }: DesiredBalancer, live: LiveBalancer): Step[] {
  if (webAcl === undefined || live.webAcl === undefined || webAcl === live.webAcl) return [];
  const write: Write =
    webAcl === "none"
      ? { operation: "DisassociateWebACL", input: { arn: live.arn } }
      : { operation: "AssociateWebACL", input: { arn: live.arn, webAcl } };
  return update(live, ["web ACL", live.webAcl, webAcl], write, () => ({ webAcl }));
}

/** Only a first web ACL is sure to narrow access. */
export function attachWebAcl(diffInput: DiffInput, desired: DesiredBalancer, live: LiveBalancer): Step[] {
  const steps = live.webAcl === "none" ? setWebAcl(desired, live) : [];
  return steps.length > 0 && isActive(diffInput, live) ? steps : [];
}

export const attachWebAcls = (diffInput: DiffInput): Step[] =>
  pairBalancers(diffInput).flatMap(({ desired, live }) => (live ? attachWebAcl(diffInput, desired, live) : []));

function setShield({ shield }: DesiredBalancer, live: LiveBalancer): Step[] {
  const protection = live.shield?.protection;
  if (shield && live.shield && !protection) {
    const write: Write = { operation: "CreateProtection", input: { arn: live.arn, name: protectionName } };
    return update(live, ["Shield", "off", "on"], write, ({ id }) => ({
      shield: { protection: { id, name: protectionName } },
    }));
  }
  if (shield !== false || !protection || !ourProtectionNames.includes(protection.name)) return [];
  const write: Write = { operation: "DeleteProtection", input: { id: protection.id } };
  return update(live, ["Shield", "on", "off"], write, () => ({ shield: {} }));
}

function setCapacity({ capacityUnits: units }: DesiredBalancer, live: LiveBalancer): Step[] {
  if (units === undefined || live.capacityUnits === undefined || units === live.capacityUnits) return [];
  const write: Write = { operation: "ModifyCapacityReservation", input: { arn: live.arn, units } };
  return update(live, ["reserved capacity", String(live.capacityUnits), String(units)], write, () => ({
    capacityUnits: units,
  }));
}

export function setAddOns(diffInput: DiffInput): StepOrWait[] {
  return pairBalancers(diffInput).flatMap(({ desired, live }): StepOrWait[] => {
    if (!live) return [];
    const shield = setShield(desired, live);
    const onceActive = [...setWebAcl(desired, live), ...setCapacity(desired, live)];
    if (onceActive.length === 0 || isActive(diffInput, live)) return [...shield, ...onceActive];
    const evidence = `Load balancer ${live.name} is not active yet, and until then takes no web ACL or reserved capacity.`;
    const remedy = "Look at its state in the EC2 console.";
    const wait = waitForAws({ code: "Provisioning", resource: nameBalancer(live), evidence, remedy }, 600_000);
    return [...shield, wait];
  });
}
