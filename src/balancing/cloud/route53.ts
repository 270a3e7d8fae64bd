// Loaded only when a certificate is validated, so that no other installation pays for the Route 53 client.
import {
  ChangeResourceRecordSetsCommand,
  ListHostedZonesCommand,
  ListResourceRecordSetsCommand,
  Route53Client,
} from "@aws-sdk/client-route-53";
import type { AwsClients } from "../../aws/clients.ts";
import { ignoreErrorCodes, isAwsError } from "../../aws/errors.ts";
import { allPages } from "../../aws/paging.ts";
import type { Writes } from "../diff/step.ts";

const clients = new WeakMap<AwsClients, Route53Client>();

function clientOf(aws: AwsClients): Route53Client {
  const client =
    clients.get(aws) ?? aws.make({ id: "Route 53", iamPrefix: "route53" }, (config) => new Route53Client(config));
  clients.set(aws, client);
  return client;
}

/** Longest name first, each without its last dot. */
export async function readPublicZones(aws: AwsClients): Promise<{ id: string; name: string }[]> {
  const zones = await allPages(
    (Marker) => clientOf(aws).send(new ListHostedZonesCommand({ Marker })),
    (page) => [page.HostedZones, page.NextMarker],
  );
  return zones
    .filter(({ Config }) => !Config?.PrivateZone)
    .map(({ Id = "", Name = "" }) => ({ id: Id.replace("/hostedzone/", ""), name: Name.replace(/\.$/, "") }))
    .sort((a, b) => b.name.length - a.name.length);
}

/** Empty without such a record. Undefined under upstream's IAM policy, which lets records be written but not read. */
export async function readRecordTtls(aws: AwsClients, zoneId: string, name: string): Promise<number[] | undefined> {
  const input = { HostedZoneId: zoneId, StartRecordName: name, StartRecordType: "CNAME", MaxItems: 1 } as const;
  const page = await ignoreErrorCodes(["AccessDenied"], clientOf(aws).send(new ListResourceRecordSetsCommand(input)));
  return page?.ResourceRecordSets?.filter(({ Name, Type }) => Name === name && Type === "CNAME").map(
    ({ TTL = 0 }) => TTL,
  );
}

export async function changeRecord(
  aws: AwsClients,
  { action, zoneId, record, ttl }: Writes["ChangeResourceRecordSets"],
): Promise<void> {
  const ResourceRecords = [{ Value: record.value }];
  const ResourceRecordSet = { Name: record.name, Type: "CNAME" as const, TTL: ttl, ResourceRecords };
  const Changes = [{ Action: action, ResourceRecordSet }];
  try {
    await clientOf(aws).send(new ChangeResourceRecordSetsCommand({ HostedZoneId: zoneId, ChangeBatch: { Changes } }));
  } catch (error) {
    const isNeedless = /already exists|was not found|do not match the current values/;
    if (!isAwsError(error, "InvalidChangeBatch") || !isNeedless.test(error.detail)) throw error;
  }
}
