import { keyOf } from "../../../api/ref.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import type { DesiredTargetGroup } from "../../model/desired.ts";
import type { Facts } from "../../model/facts.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import { emptyLiveStack } from "../../model/live.ts";
import type { Member } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { ObjectPreview } from "../../model/source.ts";
import type { StackId } from "../../model/stack-id.ts";
import type { ActionConfig } from "../annotations/action-decoders.ts";
import { attempt } from "../attempt.ts";
import { contextOf, ProblemCollector, type TranslationContext } from "../context.ts";

type Secrets = Map<string, ObjectPreview["secrets"][number]>;

/** A world in which whatever an object refers to exists, so that only the object's own faults show. */
function permissiveFacts(hosts: readonly string[], settings: BalancingSettings, secrets: Secrets): Facts {
  const [authorityArn] = settings.flag("allowed-certificate-authority-arns");
  const found = (name: string): string => `arn:${name}`;
  return {
    now: () => 0,
    vpc: () => ({ id: "", ipv4Cidrs: [], ipv6Cidrs: [] }),
    subnets: () => [],
    publicSubnetIds: () => new Set(),
    zoneKinds: () => new Map(),
    securityGroupIds: (name) => [name],
    certificates: () => [{ arn: found(""), names: hosts, authorityArn, isPrivate: false }],
    targetGroupArn: found,
    trustStoreArn: found,
    webAclArn: found,
    quota: () => undefined,
    secret(namespace, name) {
      secrets.set(keyOf({ namespace, name }), { namespace, name });
      return { clientID: "-", clientSecret: "-" };
    },
  };
}

export type ContextFor = (stack: StackId, hosts?: readonly string[]) => TranslationContext;

/**
 * Runs as much of an object's translation as `targetGroupsOf` does, with no AWS. It gives none for another's object.
 */
export function previewWith(
  object: Member,
  view: ClusterView,
  settings: BalancingSettings,
  targetGroupsOf: (contextFor: ContextFor) => readonly DesiredTargetGroup[],
): ObjectPreview {
  const collector = new ProblemCollector();
  const secrets: Secrets = new Map();
  const contextFor: ContextFor = (stack, hosts = []) => ({
    ...contextOf(stack, view, settings, {
      facts: permissiveFacts(hosts, settings, secrets),
      live: emptyLiveStack,
      lastGood: {},
    }),
    collector,
  });
  const outcome = attempt(() => targetGroupsOf(contextFor));
  if (outcome instanceof ProblemError) collector.warn(object, outcome);
  return {
    targetGroups: outcome instanceof ProblemError ? [] : outcome,
    // What a Secret holds is no fault of the object.
    problems: collector.problems.filter(({ code }) => code !== "CertificateNotImported"),
    secrets: [...secrets.values()],
    certificates: [...collector.certificates.values()],
  };
}

export function servicesNamedBy(action: ActionConfig | undefined): string[] {
  const destinations = action?.type === "forward" ? action.destinations : [];
  return destinations.flatMap((destination) => ("service" in destination ? [destination.service] : []));
}
