import type { DesiredBalancer } from "../../model/desired.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { liveBalancer, type TranslationContext } from "../context.ts";

type Difference = readonly [setting: string, desired: string | undefined, live: string | undefined];

/** What a load balancer is asked to have, lacks, and can be given only when it is made. */
export function immutableFieldProblems(
  desired: Omit<DesiredBalancer, "listeners">,
  isNameExplicit: boolean,
  context: TranslationContext,
): ProblemError[] {
  const live = liveBalancer(context.live, desired.resourceId, desired.scheme);
  if (live?.scheme !== desired.scheme) return [];
  const addresses = desired.subnets.flatMap(({ subnetId, allocationId, privateIpv4 }): Difference[] => {
    const present = live.subnets.find((subnet) => subnet.subnetId === subnetId);
    if (!present) return [];
    return [
      [`Elastic IP in ${subnetId}`, allocationId, present.allocationId],
      [`private address in ${subnetId}`, present.privateIpv4 && privateIpv4, present.privateIpv4],
    ];
  });
  const settings: Difference[] = [
    ["name", isNameExplicit ? desired.name : undefined, live.name],
    ["customer-owned pool", desired.customerOwnedPool, live.customerOwnedPool],
    ...addresses,
  ];
  return settings
    .filter(([, asked, present]) => asked !== undefined && asked !== present)
    .map(
      ([setting, asked, present]) =>
        new ProblemError(
          "IneffectiveAnnotation",
          `The load balancer's ${setting} stays ${present ?? "unset"} and does not become ${asked}, because AWS sets it only at creation.`,
          "Write the present value, or make a new object, which gets a new load balancer and DNS name.",
        ),
    );
}
