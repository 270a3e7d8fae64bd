import {
  GetAWSDefaultServiceQuotaCommand,
  GetServiceQuotaCommand,
  ServiceQuotasClient,
} from "@aws-sdk/client-service-quotas";
import type { AwsClients } from "../../aws/clients.ts";
import { ignoreErrorCodes } from "../../aws/errors.ts";
import { type Command, command } from "../../common/command.ts";
import { UserError } from "../../common/errors.ts";

/** From this share on, a quota is nearly reached. */
export const nearly = 0.9;

interface QuotaId {
  readonly ServiceCode: string;
  readonly QuotaCode: string;
}

/** The account's own value, or AWS's default where it has none. */
export async function readQuota(reads: AwsClients, id: QuotaId): Promise<{ name: string; limit: number }> {
  const names = { id: "Service Quotas", iamPrefix: "servicequotas" };
  const client = reads.make(names, (config) => new ServiceQuotasClient(config));
  const { Quota } =
    (await ignoreErrorCodes(["NoSuchResource"], client.send(new GetServiceQuotaCommand(id)))) ??
    (await client.send(new GetAWSDefaultServiceQuotaCommand(id)));
  if (Quota?.Value === undefined) throw new UserError(`Service Quotas has no value for ${id.QuotaCode}.`);
  return { name: Quota.QuotaName ?? id.QuotaCode, limit: Quota.Value };
}

function onQuota(verb: string, { ServiceCode, QuotaCode }: QuotaId, ...rest: string[]): Command {
  return command("aws", "service-quotas", verb, "--service-code", ServiceCode, "--quota-code", QuotaCode, ...rest);
}

export const showQuota = (id: QuotaId): Command => onQuota("get-service-quota", id);

export const raiseQuota = (id: QuotaId, value: number): Command =>
  onQuota("request-service-quota-increase", id, "--desired-value", `${value}`);
