import type { ElasticLoadBalancingV2, Tag } from "@aws-sdk/client-elastic-load-balancing-v2";
import { countUserTags, type Tags, tagList, tagsOf } from "../tags.ts";
import { refuse } from "../wire/errors.ts";
import type { Handlers } from "../wire/service.ts";
import { atMost20, hasRepeats, invalid, matching } from "./checks.ts";
import type { Registry } from "./registry.ts";

function taggable(elb: Registry, arn: string): { tags: Tags } {
  if (arn.includes(":loadbalancer/")) return elb.loadBalancer(arn);
  if (arn.includes(":targetgroup/")) return elb.targetGroup(arn);
  if (arn.includes(":listener/")) return elb.listener(arn);
  if (arn.includes(":listener-rule/")) return elb.listenerOfDefaultRule(arn)?.defaultRule ?? elb.rule(arn);
  return arn.includes(":truststore/") ? elb.trustStore(arn) : invalid(`'${arn}' must be in ARN format`);
}

function checkKey(key: string | undefined): void {
  if (/^aws:/i.test(matching("Tag key", key, /^[\p{L}\p{Z}\p{N}_.:/=+\-@]+$/u, 128))) {
    invalid("Tag keys starting with 'aws:' are reserved for internal use");
  }
}

export function withTags(elb: Registry, existing: Tags, added: readonly Tag[] | undefined): Tags {
  if (added?.length === 0) invalid("Value '[]' at 'tags': Member must have length greater than or equal to 1");
  for (const { Key, Value = "" } of added ?? []) {
    checkKey(Key);
    matching("Tag value", Value, /^[\p{L}\p{Z}\p{N}_.:/=+\-@]*$/u, 256);
  }
  if (hasRepeats(added?.map(({ Key }) => Key) ?? [])) refuse("DuplicateTagKeys", "A tag key was specified twice");
  const tags = { ...existing, ...tagsOf(added) };
  const most = elb.world.quotas.tagsPerResource;
  return countUserTags(tags) <= most ? tags : refuse("TooManyTags", `A resource cannot have more than '${most}' tags`);
}

export function tagOperations(elb: Registry): Handlers<ElasticLoadBalancingV2> {
  const sole = ([arn = "", ...more]: readonly string[] = []): { tags: Tags } =>
    more.length > 0 ? invalid("Only one resource can be tagged at a time") : taggable(elb, arn);
  return {
    DescribeTags({ ResourceArns = [] }) {
      if (ResourceArns.length === 0) invalid("At least one resource ARN must be specified");
      const found = atMost20("resources", ResourceArns).map((arn) => ({ arn, resource: taggable(elb, arn) }));
      if (new Set(ResourceArns.map((arn) => arn.split("/")[0])).size > 1) invalid("The resources must be of one type");
      return {
        TagDescriptions: found.map(({ arn, resource }) => ({ ResourceArn: arn, Tags: tagList(resource.tags) })),
      };
    },

    AddTags({ ResourceArns, Tags }) {
      const resource = sole(ResourceArns);
      resource.tags = withTags(elb, resource.tags, Tags);
      return {};
    },

    RemoveTags({ ResourceArns, TagKeys = [] }) {
      if (TagKeys.length === 0) invalid("At least one tag key must be specified");
      TagKeys.forEach(checkKey);
      const { tags } = sole(ResourceArns);
      for (const key of TagKeys) delete tags[key];
      return {};
    },
  };
}
