// WAF, Shield and reserved capacity. Each is left alone unless it is both wanted and read.
import type { LiveBalancer } from "../model/live.ts";
import type { WantedBalancer } from "../model/wanted.ts";
import { editBalancer } from "./edits.ts";
import { nameBalancer, pairBalancers } from "./pairing.ts";
import { isActive, type Scene } from "./scene.ts";
import { type Decision, type Made, type Step, step, type Write, waitForAws } from "./step.ts";

const protectionName = "managed by aws-load-balancer-controller";
const ourProtectionNames = [protectionName, "managed by aws-alb-ingress-controller"];

function update(
  balancer: LiveBalancer,
  [field, from, to]: [string, string, string],
  write: Write,
  result: (made: Made) => Partial<LiveBalancer>,
): Step[] {
  const after: Step["after"] = (live, made) => editBalancer(live, balancer.arn, () => result(made));
  const differences = [{ field, from, to }];
  return [step({ action: "update", resource: nameBalancer(balancer), differences, role: "side", write, after })];
}

function setWebAcl({ webAcl }: WantedBalancer, live: LiveBalancer): Step[] {
  if (webAcl === undefined || live.webAcl === undefined || webAcl === live.webAcl) return [];
  const write: Write =
    webAcl === "none"
      ? { operation: "DisassociateWebACL", input: { arn: live.arn } }
      : { operation: "AssociateWebACL", input: { arn: live.arn, webAcl } };
  return update(live, ["web ACL", live.webAcl, webAcl], write, () => ({ webAcl }));
}

/** Only a first web ACL is sure to narrow access. */
export function attachWebAcl(scene: Scene, wanted: WantedBalancer, live: LiveBalancer): Step[] {
  const steps = live.webAcl === "none" ? setWebAcl(wanted, live) : [];
  return steps.length > 0 && isActive(scene, live) ? steps : [];
}

export const attachWebAcls = (scene: Scene): Step[] =>
  pairBalancers(scene).flatMap(({ wanted, live }) => (live ? attachWebAcl(scene, wanted, live) : []));

function setShield({ shield }: WantedBalancer, live: LiveBalancer): Step[] {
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

function setCapacity({ capacityUnits: units }: WantedBalancer, live: LiveBalancer): Step[] {
  if (units === undefined || live.capacityUnits === undefined || units === live.capacityUnits) return [];
  const write: Write = { operation: "ModifyCapacityReservation", input: { arn: live.arn, units } };
  return update(live, ["reserved capacity", String(live.capacityUnits), String(units)], write, () => ({
    capacityUnits: units,
  }));
}

export function setAddOns(scene: Scene): Decision[] {
  return pairBalancers(scene).flatMap(({ wanted, live }): Decision[] => {
    if (!live) return [];
    const shield = setShield(wanted, live);
    const onceActive = [...setWebAcl(wanted, live), ...setCapacity(wanted, live)];
    if (onceActive.length === 0 || isActive(scene, live)) return [...shield, ...onceActive];
    const evidence = `Load balancer ${live.name} is not active yet, and until then takes no web ACL or reserved capacity.`;
    const remedy = "Look at its state in the EC2 console.";
    const wait = waitForAws({ code: "Provisioning", resource: nameBalancer(live), evidence, remedy }, 600_000);
    return [...shield, wait];
  });
}
