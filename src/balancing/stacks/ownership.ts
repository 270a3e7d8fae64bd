// Signs that what was read of a stack is not all that it has. Nothing is changed while one stands.

import { removalCommand } from "../../api/binding.ts";
import { keyOf } from "../../api/ref.ts";
import type { AwsClients } from "../../aws/clients.ts";
import type { Remedy } from "../../changes/problem.ts";
import { command } from "../../common/command.ts";
import { describeTags } from "../cloud/describe.ts";
import { NotVisibleYet } from "../cloud/read-stack.ts";
import { nameInArn } from "../diff/describe.ts";
import { hold, type LiveBinding, type Wait } from "../diff/step.ts";
import type { LiveBalancer, LiveStack, LiveTargetGroup } from "../model/live.ts";
import {
  clusterTag,
  describeStack,
  resourceIds,
  resourceTag,
  type SourceName,
  type StackId,
  stackKey,
  stackOfTags,
  stackTag,
} from "../model/stack-id.ts";
import type { StackReader } from "./reader.ts";

const ofRoute = "NAMESPACE/GATEWAY:NAMESPACE-ROUTE:KIND-NAMESPACE-SERVICE:TARGET_PORT";
const groupIdForms: Record<SourceName, string> = {
  ingress: "NAMESPACE/INGRESS-SERVICE:PORT",
  service: "NAMESPACE/SERVICE:PORT",
  "alb-gateway": ofRoute,
  "nlb-gateway": ofRoute,
};

function unidentified(stack: StackId, live: LiveStack): Wait[] {
  const key = resourceTag(stack.source);
  const remedyFor = (resource: LiveBalancer | LiveTargetGroup): Remedy => {
    const otherwise = "Remove its other ownership tags, or put that tag back";
    if (!("listeners" in resource)) return `${otherwise}. Its value was ${groupIdForms[stack.source]}.`;
    const isFrontend = stack.source === "ingress" && resource.type === "network";
    const tag = `Key=${key},Value=${isFrontend ? resourceIds.frontendBalancer : resourceIds.balancer}`;
    return [`${otherwise}: `, command("aws", "elbv2", "add-tags", "--resource-arns", resource.arn, "--tags", tag)];
  };
  const nameless = [...live.balancers, ...live.targetGroups].filter(({ resourceId }) => resourceId === "");
  return nameless.map((resource) =>
    hold({
      code: "UnidentifiedResource",
      resource: resource.arn,
      evidence: `${resource.arn} is tagged for ${describeStack(stack)}, but has no ${key} tag, so nothing is changed.`,
      remedy: remedyFor(resource),
    }),
  );
}

/** Under the same cluster name a new group would need the old one's name, so this is offered only for another's. */
const orStartAnew = (binding: LiveBinding, fix: string): Remedy => [
  `${fix} If the object comes from a cluster of another name, and is to get a new load balancer, empty that group with: `,
  removalCommand(binding),
];

function elsewhere(binding: LiveBinding, where: string, remedy: Remedy): Wait {
  const group = `target group ${nameInArn(binding.spec.targetGroupARN ?? "")}`;
  return hold({
    code: "OwnedElsewhere",
    resource: group,
    evidence: `TargetGroupBinding ${keyOf(binding)} was generated for ${group}, which ${where}, so nothing is changed.`,
    remedy,
  });
}

/** Under a wrong cluster name or VPC every stack looks new, and making it again would empty the groups that serve. */
async function unknownBindings(reader: StackReader, stack: StackId, aws: AwsClients, live: LiveStack): Promise<Wait[]> {
  const { settings, vpcId } = reader.deps;
  const read = new Set<string | undefined>(live.targetGroups.map(({ arn }) => arn));
  const strays = reader.bindings(stack).filter(({ spec, isDeleting }) => !isDeleting && !read.has(spec.targetGroupARN));
  const abroad = strays.find(({ spec }) => spec.vpcID && spec.vpcID !== vpcId);
  if (abroad)
    return [
      elsewhere(abroad, `is in ${abroad.spec.vpcID} and not in ${vpcId}`, orStartAnew(abroad, "Correct --aws-vpc-id.")),
    ];
  const found = await describeTags(
    aws,
    strays.flatMap(({ spec }) => spec.targetGroupARN ?? []),
  );
  for (const binding of strays) {
    const arn = binding.spec.targetGroupARN ?? "";
    const tags = found.get(arn);
    if (!tags) continue;
    const owner = stackOfTags(settings.cluster, tags);
    if (owner && stackKey(owner) === stackKey(stack)) {
      reader.inventory.seen(arn, tags);
      reader.inventory.doubt();
      throw new NotVisibleYet(`The stack was read without its target group ${nameInArn(arn)}.`);
    }
    const cluster = tags[clusterTag];
    return cluster && cluster !== settings.cluster
      ? [
          elsewhere(
            binding,
            `is tagged for cluster ${cluster} and not for ${settings.cluster}`,
            orStartAnew(binding, "Correct --cluster-name."),
          ),
        ]
      : [
          elsewhere(
            binding,
            `is not tagged for ${describeStack(stack)}`,
            `Put back its tags ${clusterTag}=${settings.cluster} and ${stackTag(stack.source)}=${stack.name}.`,
          ),
        ];
  }
  return [];
}

export async function ownershipConflicts(
  reader: StackReader,
  stack: StackId,
  aws: AwsClients,
  live: LiveStack,
): Promise<Wait[]> {
  return [...unidentified(stack, live), ...(await unknownBindings(reader, stack, aws, live))];
}
