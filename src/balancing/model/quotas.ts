import { type Command, command } from "../../common/command.ts";

/** Service Quotas' codes, by the names that DescribeAccountLimits gives. AWS does not raise the others. */
const adjustable = new Map([
  ["application-load-balancers", "L-53DA6B97"],
  ["network-load-balancers", "L-69A177A2"],
  ["target-groups", "L-B22855CB"],
  ["listeners-per-application-load-balancer", "L-B6DF7632"],
  ["rules-per-application-load-balancer", "L-7EED9B64"],
  ["certificates-per-application-load-balancer", "L-9365A611"],
  ["certificates-per-network-load-balancer", "L-52964454"],
  ["targets-per-application-load-balancer", "L-7E6692B2"],
  ["targets-per-network-load-balancer", "L-EEF1AD04"],
]);

/** Of rules and of target groups. An account's own is looked up only past it. */
export const defaultQuota = 100;

/** Asks for half as much again as is needed. Undefined for a quota that cannot be raised. */
export function quotaRequest(quota: string, needed: number): Command | undefined {
  const code = adjustable.get(quota);
  if (!code) return undefined;
  const id = ["--service-code", "elasticloadbalancing", "--quota-code", code];
  const value = `${Math.ceil(needed * 1.5)}`;
  return command("aws", "service-quotas", "request-service-quota-increase", ...id, "--desired-value", value);
}
