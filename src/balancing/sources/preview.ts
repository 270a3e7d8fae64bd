import { keyOf } from "../../api/ref.ts";
import type { Problem } from "../../changes/problem.ts";
import { unique } from "../../common/collections.ts";
import type { Facts } from "../model/facts.ts";
import type { BalancingSettings } from "../model/flags.ts";
import { nothingLive } from "../model/live.ts";
import type { ServiceObject } from "../model/objects.ts";
import { namesakeOf, type StackId } from "../model/stack-id.ts";
import type { WantedTargetGroup } from "../model/wanted.ts";
import type { StatedAction } from "./annotations/action-shapes.ts";
import { ownAnnotationProblems } from "./annotations/own.ts";
import { parsing } from "./annotations/reader.ts";
import { isBalancerSetting, serviceTable } from "./annotations/service.ts";
import { writtenAnnotations } from "./annotations/survey.ts";
import { type Context, contextOf, Findings } from "./context.ts";
import { hostsOf } from "./ingress/certificates.ts";
import { claimsOf } from "./ingress/member-claims.ts";
import * as ingresses from "./ingress/membership.ts";
import { backendsOf, routesOf, statedActionOf, surveyIngress } from "./ingress/routes.ts";
import { type ClusterView, type IngressObject, isIngress } from "./objects.ts";
import { routesOf as serviceRoutesOf } from "./service/listeners.ts";
import * as services from "./service/membership.ts";
import { subjectOf } from "./service/translate.ts";
import { attempt, ifSound, Trouble } from "./trouble.ts";

type Served = IngressObject | ServiceObject;

export interface ExpectedBinding {
  readonly name: string;
  readonly serviceRef: { readonly name: string; readonly port: number | string };
  readonly targetType: "instance" | "ip";
  readonly protocol: string;
  /** The group's deregistration delay, if the object states one. */
  readonly drainSeconds?: number;
}

export const drainAttribute = "deregistration_delay.timeout_seconds";

/** A world in which whatever an object refers to exists, so that only the object's own faults show. */
function obligingFacts(hosts: readonly string[], settings: BalancingSettings): Facts {
  const [authorityArn] = settings.flag("allowed-certificate-authority-arns");
  const found = (name: string): string => `arn:${name}`;
  return {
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
    secret: () => ({ clientID: "-", clientSecret: "-" }),
  };
}

type ContextFor = (stack: StackId, hosts?: readonly string[]) => Context;

function previewIngress(applicant: ingresses.Applicant, contextFor: ContextFor): readonly WantedTargetGroup[] {
  const context = contextFor(applicant.stack, hostsOf(applicant.ingress));
  surveyIngress(applicant, context);
  const claims = claimsOf(applicant, context);
  const surroundings = {
    // In a named group, another member may be the one that asks for IPv6.
    ipAddressType: claims.get("ip-address-type") ?? (namesakeOf(applicant.stack) ? "ipv4" : "dualstack"),
    nodeRuleSource: undefined,
    redirectsHttp: claims.has("ssl-redirect"),
  };
  return routesOf(applicant, surroundings, context).targetGroups;
}

function previewService(service: ServiceObject, contextFor: ContextFor): readonly WantedTargetGroup[] {
  const subject = subjectOf(service, contextFor({ source: "service", name: keyOf(service) }));
  // The load balancer's own settings are not read on the way to its target groups.
  for (const { key, raw, row, name } of writtenAnnotations(serviceTable, service)) {
    if (isBalancerSetting(name)) parsing(key, () => row.read(raw));
  }
  return serviceRoutesOf(subject, () => undefined).targetGroups;
}

/** As much of an object's translation as needs neither AWS nor the other members of its group. */
function preview(
  object: Served,
  view: ClusterView,
  settings: BalancingSettings,
): { targetGroups: readonly WantedTargetGroup[]; problems: Problem[] } {
  const findings = new Findings();
  const contextFor: ContextFor = (stack, hosts = []) => ({
    ...contextOf(stack, view, settings, { facts: obligingFacts(hosts, settings), live: nothingLive, lastGood: {} }),
    findings,
  });
  const outcome = attempt(() => {
    if (isIngress(object)) {
      const applicant = ingresses.applicantOf(object, view, settings);
      return applicant instanceof Trouble ? applicant : applicant && previewIngress(applicant, contextFor);
    }
    const claim = settings.gate("EnableServiceController") && services.claimOf(object, settings);
    return claim === true ? previewService(object, contextFor) : claim || undefined;
  });
  if (outcome instanceof Trouble) findings.warn(object, outcome);
  return { targetGroups: outcome instanceof Trouble ? [] : (outcome ?? []), problems: findings.problems };
}

/** The bindings that an object will get if AWS and its group allow. None, if it is not ours or is visibly broken. */
export function wantedBindings(object: Served, view: ClusterView, settings: BalancingSettings): ExpectedBinding[] {
  return preview(object, view, settings).targetGroups.flatMap(({ name, binding, targetType, protocol, attributes }) => {
    const stated = attributes[drainAttribute] ?? "";
    const drainSeconds = /^\d{1,4}$/.test(stated) ? Number(stated) : undefined;
    return binding && targetType !== "alb"
      ? [{ name, serviceRef: binding.serviceRef, targetType, protocol, drainSeconds }]
      : [];
  });
}

/** An absent Service is left out, since a chart may well create it a moment later. */
export function lintObject(object: Served, view: ClusterView, settings: BalancingSettings): Problem[] {
  const problems = preview(object, view, settings).problems.filter(({ code }) => code !== "BackendNotFound");
  const stacks = isIngress(object)
    ? ingresses.stacksOfIngress(object, view, settings)
    : services.stacksOfService(object, settings);
  return stacks.length > 0 ? [...problems, ...ownAnnotationProblems(object)] : problems;
}

function statedActions(object: Served): (StatedAction | undefined)[] {
  if (isIngress(object)) {
    const annotations = ingresses.annotationsOf({ ingress: object });
    return backendsOf(object).map((backend) => ifSound(() => statedActionOf(backend, annotations)));
  }
  const name = "actions.<PROTOCOL>-<port>";
  return writtenAnnotations(serviceTable, object)
    .filter((written) => written.name === name)
    .map(({ suffix }) => ifSound(() => services.annotationsOf(object).get(name, suffix)));
}

/** The Services that an object forwards to, as `namespace/name`, whether or not they exist. */
export function backendServices(object: Served): string[] {
  const destinations = statedActions(object).flatMap((action) =>
    action?.type === "forward" ? action.destinations : [],
  );
  const names = destinations.flatMap((destination) => ("service" in destination ? [destination.service] : []));
  return unique(names).map((name) => keyOf({ namespace: object.namespace, name }));
}
