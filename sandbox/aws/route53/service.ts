import * as sdk from "@aws-sdk/client-route-53";
import { z } from "zod";
import type { TouchFinder } from "../iam/resources.ts";
import { refuse } from "../wire/errors.ts";
import type { Handlers, Service } from "../wire/service.ts";
import type { World } from "../world.ts";
import { absolute, type HostedZone, isWithin, type RecordSet, type Route53 } from "./route53.ts";

export const route53Service: Service = { name: "route53", protocol: "rest-xml", sdk, invalidCode: "InvalidInput" };

/** Route 53 lists names with their labels reversed. */
const orderOf = (name: string, type = ""): string => `${name.split(".").reverse().join(".")} ${type}`;

function applyChange(zone: HostedZone, records: RecordSet[], change: sdk.Change, changedAt: number): RecordSet[] {
  const { Name = "", Type: type = "", TTL: ttl, ResourceRecords = [] } = change.ResourceRecordSet ?? {};
  const [name, values] = [absolute(Name), ResourceRecords.map(({ Value = "" }) => Value)];
  const reject = (fault: string): never => refuse("InvalidChangeBatch", `[${fault}]`);
  const tried = `Tried to ${change.Action?.toLowerCase()} resource record set [name='${name}', type='${type}'] but`;
  if (!isWithin(name, zone)) reject(`RRSet with DNS name ${name} is not permitted in zone ${zone.name}`);
  const existing = records.find((one) => one.name === name && one.type === type);
  const others = records.filter((one) => one !== existing);
  if (change.Action === "DELETE") {
    if (!existing) return reject(`${tried} it was not found`);
    const isSame = existing.ttl === ttl && `${existing.values.toSorted()}` === `${values.toSorted()}`;
    return isSame ? others : reject(`${tried} the values provided do not match the current values`);
  }
  if (existing && change.Action === "CREATE") reject(`${tried} it already exists`);
  if (others.some((one) => one.name === name && [one.type, type].includes("CNAME")))
    reject(`RRSet of type ${type} with DNS name ${name} is not permitted as it conflicts with other records`);
  return [...others, { name, type, ttl, values, changedAt }];
}

export function route53Operations(world: World, route53: Route53): Handlers<sdk.Route53> {
  return {
    ListHostedZones({ Marker, MaxItems = 100 }, request) {
      const paging = { token: Marker, size: Math.min(MaxItems, 100), key: ({ id }: HostedZone) => id };
      const { items, next } = request.page([...route53.zones.values()], paging);
      const HostedZones = items.map(({ id, name, isPrivate, records }) => ({
        Id: `/hostedzone/${id}`,
        Name: name,
        CallerReference: id,
        Config: { PrivateZone: isPrivate },
        ResourceRecordSetCount: records.length,
      }));
      return { HostedZones, Marker, MaxItems, IsTruncated: next !== undefined, NextMarker: next };
    },

    ListResourceRecordSets({ HostedZoneId, StartRecordName, StartRecordType, MaxItems = 300 }) {
      const start = StartRecordName ? orderOf(absolute(StartRecordName), StartRecordType) : "";
      const rest = route53
        .zone(HostedZoneId)
        .records.map((record) => ({ record, order: orderOf(record.name, record.type) }))
        .filter(({ order }) => order >= start)
        .sort((a, b) => (a.order < b.order ? -1 : 1))
        .map(({ record: { name, type, ttl, values } }) => ({
          Name: name,
          Type: z.enum(sdk.RRType).parse(type),
          TTL: ttl,
          ResourceRecords: values.map((Value) => ({ Value })),
        }));
      const next = rest[MaxItems];
      const more = { IsTruncated: next !== undefined, NextRecordName: next?.Name, NextRecordType: next?.Type };
      return { ResourceRecordSets: rest.slice(0, MaxItems), MaxItems, ...more };
    },

    ChangeResourceRecordSets({ HostedZoneId, ChangeBatch }) {
      const zone = route53.zone(HostedZoneId);
      const changes = ChangeBatch?.Changes ?? [];
      zone.records = changes.reduce((records, change) => applyChange(zone, records, change, world.now()), zone.records);
      const Id = `/change/C${world.hex("record change", 20).toUpperCase()}`;
      return { ChangeInfo: { Id, Status: "PENDING", SubmittedAt: new Date(world.now()) } };
    },
  };
}

const change = z.object({ Action: z.string(), ResourceRecordSet: z.object({ Name: z.string(), Type: z.string() }) });
const input = z.object({
  HostedZoneId: z.string().optional(),
  ChangeBatch: z.object({ Changes: z.array(change) }).optional(),
});

export function route53Touches({ partition }: World): TouchFinder {
  return (_operation, fields) => {
    const { HostedZoneId, ChangeBatch: { Changes } = { Changes: [] } } = input.parse(fields);
    const sets = Changes.map(({ ResourceRecordSet }) => ResourceRecordSet);
    const conditionKeys = {
      ChangeResourceRecordSetsActions: Changes.map(({ Action }) => Action),
      ChangeResourceRecordSetsRecordTypes: sets.map(({ Type }) => Type),
      ChangeResourceRecordSetsNormalizedRecordNames: sets.map(({ Name }) => absolute(Name).slice(0, -1)),
    };
    return HostedZoneId ? [{ arn: `arn:${partition}:route53:::hostedzone/${HostedZoneId}`, conditionKeys }] : [];
  };
}
