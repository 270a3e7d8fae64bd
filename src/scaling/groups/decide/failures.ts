import type { LaunchFailure } from "./group.ts";

/** Activities carry prose, and only sometimes a code. */
const known: readonly [code: string, kind: LaunchFailure["kind"], signs: RegExp][] = [
  ["VcpuLimitExceeded", "quota", /VcpuLimitExceeded|vCPU limit/i],
  ["MaxSpotInstanceCountExceeded", "quota", /Max ?spot ?instance ?count ?exceeded/i],
  ["InstanceLimitExceeded", "quota", /InstanceLimitExceeded|quota allows for|instance limit/i],
  ["VolumeLimitExceeded", "quota", /VolumeLimitExceeded/],
  ["InsufficientFreeAddressesInSubnet", "capacity", /InsufficientFreeAddresses|not enough free addresses/i],
  ["UnfulfillableCapacity", "capacity", /UnfulfillableCapacity/],
  ["SpotMaxPriceTooLow", "capacity", /SpotMaxPriceTooLow|Spot request price/],
  ["ReservationCapacityExceeded", "capacity", /ReservationCapacityExceeded/],
  ["InsufficientInstanceCapacity", "capacity", /Insufficient\w*Capacity|sufficient \S+ capacity|no Spot capacity/i],
  ["Unsupported", "capacity", /\bUnsupported\b|not supported in your requested Availability Zone/],
];

export function classifyFailure(message: string, zone: string | undefined, code?: string): LaunchFailure {
  const [guess = "LaunchFailed", kind = "configuration"] =
    known.find(([, , signs]) => signs.test(`${code ?? ""} ${message}`)) ?? [];
  return { kind, code: code ?? guess, message, zone };
}

/** The zone of a failed activity. Its message also names the zones that do have capacity. */
export function zoneOfActivity(details: string, message: string, zones: readonly string[]): string | undefined {
  const named =
    /"Availability Zone"\s*:\s*"([^"]+)"/.exec(details) ?? /Availability Zone[^(.]*\(([^)]+)\)/.exec(message);
  return named?.[1] ?? (zones.length === 1 ? zones[0] : undefined);
}

export const launchRemedies: Readonly<Record<LaunchFailure["kind"], string>> = {
  quota: "Raise that quota in Service Quotas.",
  capacity: "Give the group more instance types, zones or addresses.",
  configuration: "Correct its launch template.",
};
