// Asks IAM what the controller's role may do. This command's own credentials say nothing about that.

import { DescribeAutoScalingGroupsCommand } from "@aws-sdk/client-auto-scaling";
import { type EvaluationResult, GetRoleCommand, SimulatePrincipalPolicyCommand } from "@aws-sdk/client-iam";
import { describeRef } from "../../../api/ref.ts";
import type { Aws } from "../../../aws/connect.ts";
import { allPages } from "../../../aws/paging.ts";
import {
  certificatePermissions,
  type IamPermission,
  isCertificateAction,
  permissions,
} from "../../../aws/permissions.ts";
import { fromTagList } from "../../../aws/tags.ts";
import { sourceOf } from "../../../balancing/sources/index.ts";
import { chunked, groupBy, unique } from "../../../common/collections.ts";
import { command } from "../../../common/command.ts";
import { mapLimited } from "../../../common/concurrency.ts";
import { digestOf } from "../../../common/digest.ts";
import { UserError } from "../../../common/errors.ts";
import { listInWords } from "../../../common/text.ts";
import { usesPrices } from "../../../scaling/price-use.ts";
import { type ControllerName, controllerNames } from "../../../settings/controllers.ts";
import { roleOf } from "../../session/role.ts";
import { type CheckContext, NotApplicable } from "../context.ts";
import { type CheckOutput, type Finding, isolated } from "../finding.ts";
import { balancingProbes, certificateProbes, type Probe, scalingProbes } from "../probes.ts";

const nameOf = (role: string): string => role.slice(role.lastIndexOf("/") + 1);

/** The name of a policy in the chart. */
type PolicyName = ControllerName | "certificates";

const rowsOf = (policy: PolicyName): readonly IamPermission[] =>
  policy === "certificates" ? Object.values(certificatePermissions).flat() : permissions[policy];

const rowOf = (policy: PolicyName, { EvalActionName = "" }: EvaluationResult): IamPermission | undefined =>
  rowsOf(policy).find(({ actions }) => actions.includes(EvalActionName));

function simulate(
  { reads, region }: Aws,
  role: string,
  { actions, resource, context }: Probe,
): Promise<EvaluationResult[]> {
  const input = {
    PolicySourceArn: role,
    ActionNames: [...actions],
    ResourceArns: [resource],
    ContextEntries: Object.entries({ ...context, "aws:RequestedRegion": region }).map(([ContextKeyName, value]) => ({
      ContextKeyName,
      ContextKeyValues: [value],
      ContextKeyType: "string" as const,
    })),
  };
  return allPages(
    (Marker) => reads.iam.send(new SimulatePrincipalPolicyCommand({ ...input, Marker })),
    (page) => [page.EvaluationResults, page.IsTruncated ? page.Marker : undefined],
  );
}

async function probesOf(context: CheckContext, controller: ControllerName, role: string): Promise<Probe[]> {
  const { reads, region } = await context.session.aws();
  const [, partition = "", , , account = ""] = role.split(":");
  if (controller === "load-balancers") {
    const [place, { objects, settings }] = [{ partition, region, account }, (await context.balancing()).reader.deps];
    const certificates = objects
      .all()
      .flatMap((one) => sourceOf(one).preview(one, objects.view, settings).certificates);
    return [...balancingProbes(place, settings.cluster), ...certificateProbes(place, settings.cluster, certificates)];
  }
  const { input, autoscaler } = await context.scaling();
  const names = input.groups.map(({ name }) => name);
  const described = await mapLimited(chunked(names, 50), (AutoScalingGroupNames) =>
    allPages(
      (NextToken) => reads.autoScaling.send(new DescribeAutoScalingGroupsCommand({ AutoScalingGroupNames, NextToken })),
      (page) => [page.AutoScalingGroups, page.NextToken],
    ),
  );
  const groups = described.flat().map(({ AutoScalingGroupARN: arn = "*", Tags }) => ({ arn, tags: fromTagList(Tags) }));
  const isUpstream = context.session.installationOf(controller)?.program === "cluster-autoscaler";
  return scalingProbes(groups, isUpstream, usesPrices(autoscaler, input.groups) ? autoscaler.prices.actions : []);
}

function denial(
  code: "IAM001" | "IAM002",
  shipped: PolicyName,
  role: string,
  denied: readonly EvaluationResult[],
): Finding<"IAM001" | "IAM002"> {
  const actions = unique(denied.map(({ EvalActionName = "" }) => EvalActionName)).sort();
  const costs = unique(denied.flatMap((result) => rowOf(shipped, result)?.without ?? [])).slice(0, 3);
  const isOverruled = denied.some(
    (result) =>
      result.EvalDecision === "explicitDeny" ||
      result.OrganizationsDecisionDetail?.AllowedByOrganizations === false ||
      result.PermissionsBoundaryDecisionDetail?.AllowedByPermissionsBoundary === false,
  );
  const policy = JSON.stringify({
    Version: "2012-10-17",
    Statement: [{ Effect: "Allow", Action: actions, Resource: "*" }],
  });
  // A later fix must not overwrite this one.
  const name = `ballast-${shipped}-${digestOf(actions)}`;
  return {
    code,
    subject: { kind: "Role", name: nameOf(role) },
    evidence: `IAM's simulator denies ${listInWords(actions, "and", 6)}. ${costs.join(" ")}`,
    fix: isOverruled
      ? "A Deny statement, a permissions boundary or a service control policy is among the causes, and no Allow overrides those. Change it first."
      : `Attach the chart's iam/${shipped}.json, which is narrowed by tags. Or allow these actions on all resources.`,
    commands: [
      command(
        "aws",
        "iam",
        "put-role-policy",
        "--role-name",
        nameOf(role),
        "--policy-name",
        name,
        "--policy-document",
        policy,
      ),
    ],
  };
}

async function* checkRole(context: CheckContext, controller: ControllerName): CheckOutput<"permissions"> {
  const { session, options } = context;
  const installation = session.installationOf(controller);
  const named = options.controllerRole ?? (installation && (await roleOf(session, installation)));
  if (!named) {
    const cause = installation
      ? `No role of ${describeRef(installation.ref)} was found through IRSA or EKS Pod Identity.`
      : `No Deployment that runs the ${controller} controller was found, so its role is unknown.`;
    throw new UserError(`${cause} Name it with --controller-role, or leave that controller out of --controllers.`);
  }
  const aws = await session.aws();
  const role = named.startsWith("arn:")
    ? named
    : ((await aws.reads.iam.send(new GetRoleCommand({ RoleName: named }))).Role?.Arn ?? named);
  const results = (
    await mapLimited(await probesOf(context, controller, role), (probe) => simulate(aws, role, probe))
  ).flat();
  const isOptional = (result: EvaluationResult): boolean => rowOf(controller, result)?.need !== "always";
  const denied = results.filter(({ EvalDecision }) => EvalDecision !== "allowed");
  // Tags are left out on purpose where a call has none. Any other key may be what a real call is allowed by.
  const unknownKeys = ({ MissingContextValues = [] }: EvaluationResult): string[] =>
    MissingContextValues.filter((key) => !/:(Request|Resource)Tag\/|:CreateAction$|:AWSServiceName$/i.test(key));
  const missingKeys = unique(denied.flatMap(unknownKeys));
  if (missingKeys.length > 0)
    yield {
      unchecked: `The policies of ${nameOf(role)} depend on ${listInWords(missingKeys)}, which only a real call has.`,
    };
  const certain = denied.filter((result) => unknownKeys(result).length === 0);
  // These are asked about only where an object needs them.
  const ofCertificates = certain.filter(({ EvalActionName = "" }) => isCertificateAction(EvalActionName));
  if (ofCertificates.length > 0) yield denial("IAM001", "certificates", role, ofCertificates);
  for (const [optional, some] of groupBy(
    certain.filter((result) => !ofCertificates.includes(result)),
    isOptional,
  )) {
    yield denial(optional ? "IAM002" : "IAM001", controller, role, some);
  }
}

export async function* checkPermissions(context: CheckContext): CheckOutput<"permissions"> {
  const outcomes = { "load-balancers": await context.session.balancing(), autoscaler: await context.session.scaling() };
  const controllers = controllerNames.filter((controller) => outcomes[controller].state !== "absent");
  if (controllers.length === 0) throw new NotApplicable("No controller was found.");
  for (const controller of controllers) yield* isolated(checkRole(context, controller));
}
