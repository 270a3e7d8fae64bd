import * as sdk from "@aws-sdk/client-service-quotas";
import { refuse } from "../wire/errors.ts";
import type { Handlers, Service } from "../wire/service.ts";
import { defaultQuotas, type Quotas, type World } from "../world.ts";

export const quotasService: Service = {
  name: "servicequotas",
  protocol: "json-1.1",
  version: "ServiceQuotasV20190624",
  sdk,
  invalidCode: "IllegalArgumentException",
};

type Row = readonly [service: string, code: string, name: string, byDefault: number];

const rulesCode = "L-0EA8095F";
const standard = "Standard (A, C, D, H, I, M, R, T, Z)";

/** Those that apply to the simulated instance types. */
const rows: readonly Row[] = [
  ["vpc", rulesCode, "Inbound or outbound rules per security group", defaultQuotas.rulesPerSecurityGroup],
  ["ec2", "L-1216C47A", `Running On-Demand ${standard} instances`, 5],
  ["ec2", "L-34B43A08", `All ${standard} Spot Instance Requests`, 5],
  ["ec2", "L-DB2E81BA", "Running On-Demand G and VT instances", 0],
  ["ec2", "L-3819A6DF", "All G and VT Spot Instance Requests", 0],
  ["ec2", "L-1945791B", "Running On-Demand Inf instances", 0],
  ["ec2", "L-B5D1601B", "All Inf Spot Instance Requests", 0],
];

/** The adjustable quotas that the simulation enforces, by service and code. */
const enforced = new Map<string, keyof Quotas>([
  [`vpc ${rulesCode}`, "rulesPerSecurityGroup"],
  ["elasticloadbalancing L-53DA6B97", "applicationLoadBalancers"],
  ["elasticloadbalancing L-69A177A2", "networkLoadBalancers"],
  ["elasticloadbalancing L-B22855CB", "targetGroups"],
  ["elasticloadbalancing L-B6DF7632", "listenersPerLoadBalancer"],
  ["elasticloadbalancing L-7EED9B64", "rulesPerLoadBalancer"],
  ["elasticloadbalancing L-9365A611", "certificatesPerLoadBalancer"],
  ["elasticloadbalancing L-A0D0B863", "targetsPerTargetGroup"],
  ["elasticloadbalancing L-7E6692B2", "targetsPerApplicationLoadBalancer"],
  ["elasticloadbalancing L-EEF1AD04", "targetsPerNetworkLoadBalancer"],
]);

const roomyVcpus = 100_000;

/** The account's own vCPU quotas, by code. They are reported, and launches are not held to them. */
export function raisedVcpuQuotas(): Map<string, number> {
  return new Map(rows.filter(([service]) => service === "ec2").map(([, code]) => [code, roomyVcpus]));
}

/** @param requests gets an action for each request, which grants it */
export function quotasOperations(
  world: World,
  vcpus: Map<string, number>,
  requests: (() => void)[],
): Handlers<sdk.ServiceQuotas> {
  const answer = (
    { ServiceCode, QuotaCode }: sdk.GetAWSDefaultServiceQuotaRequest,
    read: (row: Row) => number | undefined,
  ): { Quota: sdk.ServiceQuota } => {
    const row = rows.find(([service, code]) => service === ServiceCode && code === QuotaCode);
    const Value = row && read(row);
    if (Value === undefined) refuse("NoSuchResourceException", "The specified quota does not exist.");
    return { Quota: { ServiceCode, QuotaCode, QuotaName: row?.[2], Value, Adjustable: true } };
  };
  return {
    GetServiceQuota: (input) =>
      answer(input, ([, code]) => (code === rulesCode ? world.quotas.rulesPerSecurityGroup : vcpus.get(code))),
    GetAWSDefaultServiceQuota: (input) => answer(input, ([, , , byDefault]) => byDefault),
    RequestServiceQuotaIncrease({ ServiceCode, QuotaCode = "", DesiredValue = 0 }) {
      const name = enforced.get(`${ServiceCode} ${QuotaCode}`);
      const present = name
        ? world.quotas[name]
        : (answer({ ServiceCode, QuotaCode }, (row) => vcpus.get(QuotaCode) ?? row[3]).Quota.Value ?? 0);
      if (DesiredValue <= present) refuse("IllegalArgumentException", "The value must be above the present one.");
      requests.push(() => {
        if (name) world.quotas[name] = DesiredValue;
        else vcpus.set(QuotaCode, DesiredValue);
      });
      return { RequestedQuota: { ServiceCode, QuotaCode, DesiredValue, Status: "PENDING" } };
    },
  };
}
