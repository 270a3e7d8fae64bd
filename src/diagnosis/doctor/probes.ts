// The questions for IAM's simulator. Policies depend on resources and tags, so each action is asked about as it is used.

import { permissions } from "../../aws/permissions.ts";
import type { DesiredCertificate } from "../../balancing/model/certificates.ts";
import { clusterTag, type Tags } from "../../balancing/model/stack-id.ts";
import { groupBy } from "../../common/collections.ts";
import { priceActions } from "../../scaling/prices/aws-prices.ts";
import type { ControllerName } from "../../settings/controllers.ts";

export interface Probe {
  readonly actions: readonly string[];
  readonly resource: string;
  readonly context: Tags;
}

/** Few clusters use these, and many policies leave them out on purpose. */
const rare = /^(shield|wafv2|sqs|ssm):|CapacityReservation|IpPools|TrustStores|LifecycleAction/;
/** Those that the Cluster Autoscaler's own policy has too. */
const upstreams =
  /:(SetDesiredCapacity|TerminateInstance|GetInstanceTypes|Describe(AutoScaling|Launch|Scaling|Images|InstanceTypes|Nodegroup))/;
const isRead = (action: string): boolean => /:(Describe|List|Get)/.test(action);

function actionsOf(controller: ControllerName): string[] {
  const asked = permissions[controller].filter(({ need }) => need !== "indirect" || controller === "autoscaler");
  return asked.flatMap(({ actions }) => actions).filter((action) => !rare.test(action));
}

function tagged(prefixes: readonly string[], tags: Tags): Tags {
  return Object.fromEntries(
    prefixes.flatMap((prefix) => Object.entries(tags).map(([key, value]) => [`${prefix}/${key}`, value])),
  );
}

interface AccountRegion {
  readonly partition: string;
  readonly region: string;
  readonly account: string;
}

const anyId = "0123456789abcdef";

/** The first that matches names what an action works on. */
const resourceTypes: readonly (readonly [RegExp, string])[] = [
  [/^ec2:/, `security-group/sg-0${anyId}`],
  [/:(Create|Modify|Delete)TargetGroup|Targets$/, `targetgroup/k8s-any/${anyId}`],
  [/:(Modify|Delete|Set)Rule/, `listener-rule/app/k8s-any/${anyId}/${anyId}/${anyId}`],
  [/:CreateRule|:(Modify|Delete|Add|Remove)Listener/, `listener/app/k8s-any/${anyId}/${anyId}`],
  [/./, `loadbalancer/app/k8s-any/${anyId}`],
];

export function balancingProbes({ partition, region, account }: AccountRegion, cluster: string): Probe[] {
  const tags = { [clusterTag]: cluster };
  const probeOf = (action: string): Omit<Probe, "actions"> => {
    if (isRead(action)) return { resource: "*", context: {} };
    const [service] = action.split(":");
    const resource = `arn:${partition}:${service}:${region}:${account}:${resourceTypes.find(([pattern]) => pattern.test(action))?.[1]}`;
    const isCreation = /:Create(LoadBalancer|TargetGroup|SecurityGroup)$/.test(action);
    return {
      resource,
      context: tagged(isCreation ? ["aws:RequestTag"] : ["aws:ResourceTag", `${service}:ResourceTag`], tags),
    };
  };
  const alike = groupBy(actionsOf("load-balancers"), (action) => JSON.stringify(probeOf(action)));
  return [...alike.values()].map((actions) => ({ actions, ...probeOf(actions[0] ?? "") }));
}

/** Only for the ways in which these certificates are made. */
export function certificateProbes(
  { partition, region, account }: AccountRegion,
  cluster: string,
  certificates: readonly DesiredCertificate[],
): Probe[] {
  const requests = certificates.filter((one) => one.kind === "request");
  const resource = `arn:${partition}:acm:${region}:${account}:certificate/${anyId}`;
  const [created, existing] = [
    tagged(["aws:RequestTag"], { [clusterTag]: cluster }),
    tagged(["aws:ResourceTag"], { [clusterTag]: cluster }),
  ];
  const record = {
    "route53:ChangeResourceRecordSetsActions": "CREATE",
    "route53:ChangeResourceRecordSetsRecordTypes": "CNAME",
  };
  const ofAll = [
    { actions: ["acm:AddTagsToCertificate"], resource, context: created },
    { actions: ["acm:ListTagsForCertificate", "acm:DeleteCertificate"], resource, context: existing },
  ];
  const ofImports = [
    { actions: ["acm:ImportCertificate"], resource, context: created },
    { actions: ["acm:ImportCertificate", "acm:GetCertificate"], resource, context: existing },
  ];
  const ofRequests = requests.flatMap(({ authorityArn, names: [name = ""] }): Probe[] => [
    { actions: ["acm:RequestCertificate"], resource: "*", context: created },
    ...(authorityArn
      ? [{ actions: ["acm-pca:IssueCertificate"], resource: authorityArn, context: {} }]
      : [
          { actions: ["route53:ListHostedZones"], resource: "*", context: {} },
          {
            actions: ["route53:ChangeResourceRecordSets"],
            resource: `arn:${partition}:route53:::hostedzone/*`,
            context: {
              ...record,
              "route53:ChangeResourceRecordSetsNormalizedRecordNames": `_${anyId}${anyId}.${name}`,
            },
          },
        ]),
  ]);
  const all = [
    ...(certificates.length > 0 ? ofAll : []),
    ...(requests.length < certificates.length ? ofImports : []),
    ...ofRequests,
  ];
  return [...new Map(all.map((probe) => [`${probe.actions} ${probe.resource}`, probe])).values()];
}

export function scalingProbes(
  groups: readonly { readonly arn: string; readonly tags: Tags }[],
  isUpstream: boolean,
  forPrices: readonly string[] = [],
): Probe[] {
  const actions = actionsOf("autoscaler").filter((action) =>
    Object.values(priceActions).includes(action) ? forPrices.includes(action) : !isUpstream || upstreams.test(action),
  );
  const isOnGroup = (action: string): boolean => action.startsWith("autoscaling:") && !isRead(action);
  return [
    { actions: actions.filter((action) => !isOnGroup(action)), resource: "*", context: {} },
    ...groups.map(({ arn, tags }) => ({
      actions: actions.filter(isOnGroup),
      resource: arn,
      context: tagged(["aws:ResourceTag", "autoscaling:ResourceTag"], tags),
    })),
  ];
}
