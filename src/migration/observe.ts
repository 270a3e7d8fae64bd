// Reads the facts of one controller's migration.
import { targetGroupBindings } from "../api/binding.ts";
import { gatewayClasses } from "../api/gateway.ts";
import { describeRef, keyOf } from "../api/ref.ts";
import * as kinds from "../api/resources.ts";
import { matchesSelector } from "../api/selector.ts";
import type { KubeObject, ValidatingWebhookConfiguration } from "../api/wire.ts";
import { balancingFlags } from "../balancing/model/flags.ts";
import { behaviourOf } from "../balancing/sources/gateway/classes.ts";
import { ingressClassParams } from "../balancing/stacks/caches.ts";
import { unique } from "../common/collections.ts";
import { UserError } from "../common/errors.ts";
import { configurationKinds, gatewayApiKinds } from "../diagnosis/gateway-kinds.ts";
import { hasGroups, type Installation, installationsIn, serviceAccountOf } from "../diagnosis/session/installations.ts";
import type { KubeClient } from "../kube/client.ts";
import { unlessForbidden, unlessNotFound } from "../kube/errors.ts";
import { scalingFlags } from "../scaling/flags.ts";
import type { ControllerName } from "../settings/controllers.ts";
import { readFlags } from "../settings/flags.ts";
import type { Facts, LeaseSetting, Release, ServedWebhooks, SharedObject, Workload } from "./decide/facts.ts";
import { isGitOps, managerOf, releaseNameKey, releaseNamespaceKey } from "./decide/manager.ts";
import { referencesOf } from "./decide/pod-values.ts";
import { readRelease } from "./helm-storage.ts";

/** Which migration is meant. */
export interface Subject {
  readonly controller: ControllerName;
  readonly upstream: Installation["ref"];
  /** The name for Ballast's release, unless it has one. */
  readonly release: string;
}

export const webhookKinds: readonly kinds.Resource<ValidatingWebhookConfiguration>[] = [
  kinds.mutatingWebhookConfigurations,
  kinds.validatingWebhookConfigurations,
];

export function leaseOf({ flags, ref }: Installation, controller: ControllerName): LeaseSetting {
  if (controller === "autoscaler") {
    const flag = readFlags(scalingFlags, flags.given);
    return { isEnabled: flag("leader-elect"), namespace: flag("namespace"), name: flag("leader-elect-resource-name") };
  }
  const flag = readFlags(balancingFlags, flags.given);
  const namespace = flag("leader-election-namespace") ?? ref.namespace;
  return { isEnabled: flag("enable-leader-election"), namespace, name: flag("leader-election-id") };
}

export const runs = (one: Installation, controller: ControllerName): boolean =>
  one.controllers.includes(controller) &&
  !one.isDryRun &&
  (controller !== "autoscaler" || one.program !== "ballast" || hasGroups(one));

/** Whether it is a Ballast that stands by while `lease` is held. */
export function waitsFor(one: Installation, controller: ControllerName, lease: LeaseSetting): boolean {
  const own = leaseOf(one, controller);
  return one.program === "ballast" && runs(one, controller) && own.isEnabled && keyOf(own) === keyOf(lease);
}

async function webhooksServedBy(kube: KubeClient, { ref, deployment }: Installation): Promise<ServedWebhooks[]> {
  const labels = deployment.spec?.template.metadata?.labels;
  const services = (await kube.list(kinds.services, { namespace: ref.namespace }))
    .filter(({ spec }) => spec?.selector && matchesSelector({ matchLabels: spec.selector }, labels))
    .map(({ metadata }) => keyOf(metadata));
  const lists = webhookKinds.map(async (resource) =>
    (await kube.list(resource)).map(({ metadata: { name }, webhooks = [] }) => ({
      ref: kinds.refTo(resource, { name }),
      webhooks: webhooks.filter(({ clientConfig: { service } }) => service && services.includes(keyOf(service))),
    })),
  );
  return (await Promise.all(lists)).flat().filter(({ webhooks }) => webhooks.length > 0);
}

async function workloadOf(kube: KubeClient, installation: Installation, controller: ControllerName): Promise<Workload> {
  const { ref, deployment } = installation;
  const selector = deployment.spec?.selector;
  const labelSelector = Object.entries(selector?.matchLabels ?? {}).map((pair) => pair.join("="));
  const [pods, webhooks] = await Promise.all([
    kube.list(kinds.pods, { namespace: ref.namespace, labelSelector: labelSelector.join(",") }),
    controller === "load-balancers" ? webhooksServedBy(kube, installation) : [],
  ]);
  return {
    ...installation,
    manager: managerOf(deployment.metadata),
    lease: leaseOf(installation, controller),
    pods: pods.filter(
      ({ metadata, status }) =>
        matchesSelector(selector, metadata.labels) && !/Succeeded|Failed/.test(`${status?.phase}`),
    ),
    webhooks,
  };
}

/** The Gateway API's own CRDs may serve another controller, and are then no concern of a migration. */
async function kindsInUse(kube: KubeClient): Promise<kinds.Resource[]> {
  const classes = (await unlessNotFound(kube.list(gatewayClasses))) ?? [];
  const hasGateways = classes.some(({ spec }) => behaviourOf(spec.controllerName));
  return [targetGroupBindings, ingressClassParams, ...configurationKinds, ...(hasGateways ? gatewayApiKinds : [])];
}

async function sharedObjects(
  kube: KubeClient,
  upstream: Installation,
  controller: ControllerName,
): Promise<SharedObject[]> {
  const { namespace } = upstream.ref;
  const named = async (resource: kinds.Resource, names: readonly string[], home = namespace): Promise<KubeObject[]> => {
    const scope = { namespace: resource.namespaced ? home : undefined, metadataOnly: true };
    const lists = unique(names).map((name) =>
      kube.list(resource, { ...scope, fieldSelector: `metadata.name=${name}` }),
    );
    return (await Promise.all(lists)).flat();
  };
  const { secrets, configMaps } = referencesOf(upstream);
  const ofController: Promise<KubeObject[] | undefined>[] =
    controller === "autoscaler"
      ? [named(kinds.configMaps, ["cluster-autoscaler-priority-expander"], leaseOf(upstream, controller).namespace)]
      : [
          kube
            .list(kinds.ingressClasses)
            .then((all) => all.filter(({ spec }) => spec?.controller === "ingress.k8s.aws/alb")),
          unlessNotFound(kube.list(ingressClassParams, { metadataOnly: true })),
          kindsInUse(kube).then((all) => named(kinds.customResourceDefinitions, all.map(kinds.qualifiedName))),
        ];
  const lists = await Promise.all([
    ...ofController,
    named(kinds.serviceAccounts, [serviceAccountOf(upstream)]),
    named(kinds.secrets, secrets),
    named(kinds.configMaps, configMaps),
    named(kinds.namespaces, namespace === "kube-system" ? [] : [namespace]),
  ]);
  return lists
    .flatMap((list) => list ?? [])
    .map(({ apiVersion = "", kind = "", metadata: { namespace: home, name, labels = {}, annotations = {} } }) => ({
      ...{ apiVersion, kind, namespace: home, name },
      labels,
      annotations,
    }));
}

const releaseNameOf = (one: Installation | undefined): string | undefined =>
  one?.deployment.metadata.annotations?.[releaseNameKey];

export async function observe(kube: KubeClient, { controller, upstream: ref, release }: Subject): Promise<Facts> {
  const installations = await installationsIn(kube, ref.namespace);
  const old = installations.find((one) => one.ref.name === ref.name);
  if (!old) throw new UserError(`${describeRef(ref)} has been deleted. Run the command again.`);
  const lease = leaseOf(old, controller);
  const successor = installations.find((one) => waitsFor(one, controller, lease));
  const releaseName = releaseNameOf(successor) ?? release;
  const releaseIn = async (home: string, name: string | undefined): Promise<Release | undefined> => {
    const reading = name ? readRelease(kube, home, name) : Promise.resolve(undefined);
    // Under GitOps people often may read no Secret, and no step there depends on Helm's.
    const found = await (isGitOps(managerOf(old.deployment.metadata)) ? unlessForbidden(reading) : reading);
    return found === "forbidden" ? undefined : found;
  };
  const [upstream, ballast, ofUpstream, ofBallast, held, shared] = await Promise.all([
    workloadOf(kube, old, controller),
    successor && workloadOf(kube, successor, controller),
    releaseIn(old.deployment.metadata.annotations?.[releaseNamespaceKey] ?? ref.namespace, releaseNameOf(old)),
    releaseIn(ref.namespace, successor ? releaseNameOf(successor) : release),
    kube.get(kinds.leases, lease),
    sharedObjects(kube, old, controller),
  ]);
  return {
    controller,
    upstream,
    upstreamRelease: ofUpstream,
    ballast,
    releaseName,
    ballastRelease: ofBallast,
    isReleaseShared: installations.some((one) => one !== successor && releaseNameOf(one) === releaseName),
    lease: held,
    shared,
  };
}
