import * as sdk from "@aws-sdk/client-service-quotas";
import { refuse } from "../wire/errors.ts";
import type { Handlers, Service } from "../wire/service.ts";
import { defaultQuotas, type World } from "../world.ts";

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

const roomyVcpus = 100_000;

/** The account's own vCPU quotas, by code. They are reported, and launches are not held to them. */
export function raisedVcpuQuotas(): Map<string, number> {
  return new Map(rows.filter(([service]) => service === "ec2").map(([, code]) => [code, roomyVcpus]));
}

export function quotasOperations(world: World, vcpus: ReadonlyMap<string, number>): Handlers<sdk.ServiceQuotas> {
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
  };
}
