// Which of a file's objects a plan covers.

import { targetGroupBindings } from "../../api/binding.ts";
import { capacityKinds } from "../../api/capacity.ts";
import { gateways } from "../../api/gateway.ts";
import * as kinds from "../../api/resources.ts";
import { ingressClassParams } from "../../balancing/stacks/caches.ts";
import { UserError } from "../../common/errors.ts";
import { nearestWord, quote } from "../../common/text.ts";
import type { KubeClient } from "../../kube/client.ts";
import { servedVersionOf } from "../capacity.ts";
import { gatewayKinds, hasVersion, servedVersions, versionsOf } from "../gateway-kinds.ts";
import type { ManifestObject } from "../input/manifests.ts";
import { isOf } from "./overlay.ts";

export const workloadKinds: readonly kinds.Resource[] = [
  kinds.deployments,
  kinds.statefulSets,
  kinds.replicaSets,
  kinds.jobs,
  kinds.pods,
];
export const sourceKinds: readonly kinds.Resource[] = [
  kinds.ingresses,
  kinds.services,
  kinds.ingressClasses,
  ingressClassParams,
  targetGroupBindings,
  ...gatewayKinds,
];
const plannedKinds = [
  ...workloadKinds,
  ...sourceKinds,
  kinds.podTemplates,
  kinds.namespaces,
  kinds.secrets,
  kinds.persistentVolumeClaims,
  kinds.storageClasses,
];
const plannedGroups = new Set(["extensions", ...plannedKinds.map(kinds.groupOf)]);

/** Either the kind as the controller reads it, or else perhaps why the object matters all the same. */
export type Coverage =
  { readonly resource: kinds.Resource } | { readonly resource?: undefined; readonly whyNot: string | undefined };

/** Kinds that make pods or shape load balancers in ways that Ballast cannot foresee. */
function whyNotPlanned({ manifest }: ManifestObject): string | undefined {
  if (manifest.kind === "DaemonSet") return "their pods take room on every node, and may leave others pending";
  if (/^(HorizontalPodAutoscaler|ScaledObject|CronJob)$/.test(manifest.kind))
    return "their pods come and go with load or time";
  return JSON.stringify(manifest.spec ?? {}).includes('"containers":')
    ? "another controller makes their pods"
    : undefined;
}

function wrongVersion({ manifest, where }: ManifestObject, { apiVersion }: kinds.Resource): UserError {
  return new UserError(
    `${where(["apiVersion"])}: Write ${manifest.kind} as ${apiVersion}, not ${manifest.apiVersion}.`,
  );
}

export class PlannedKinds {
  readonly #kube: KubeClient;
  /** The names of the CRDs among the manifests, which replace the cluster's. */
  readonly #definitions: ReadonlySet<string>;
  #served: ReturnType<typeof servedVersions> | undefined;

  constructor(kube: KubeClient, applied: readonly ManifestObject[]) {
    this.#kube = kube;
    this.#definitions = new Set(
      applied.flatMap(({ manifest }) =>
        isOf(kinds.customResourceDefinitions, manifest) ? manifest.metadata.name : [],
      ),
    );
  }

  /** @throws UserError for a misspelt kind or an old version, which must not pass as an object that has no effect */
  async coverageOf(object: ManifestObject): Promise<Coverage> {
    const { manifest, where } = object;
    const { apiVersion, kind } = manifest;
    const versions = capacityKinds.filter((resource) => resource.kind === kind);
    if (versions[0] && versions.some((resource) => isOf(resource, manifest)))
      return { resource: await servedVersionOf(this.#kube, versions[0]) };
    if (versions[0] && kinds.groupOf(manifest) === kinds.groupOf(versions[0])) throw wrongVersion(object, versions[0]);
    const namesake = plannedKinds.find((resource) => resource.kind === kind);
    if (namesake && gatewayKinds.includes(namesake) && hasVersion(versionsOf(namesake), manifest))
      return this.#inAnyVersion(object, namesake);
    if (namesake?.apiVersion === apiVersion) return { resource: namesake };
    const isOwnGroup = plannedGroups.has(kinds.groupOf(manifest));
    if (namesake && isOwnGroup) throw wrongVersion(object, namesake);
    if (apiVersion.startsWith("gateway.networking.") && /^(X[A-Z]\w+|Backend\w+Policy)$/.test(kind))
      return { whyNot: "Ballast does not carry out this kind of the Gateway API" };
    if (!(isOwnGroup || namesake) || (await this.#kube.resourceOf(manifest))) return { whyNot: whyNotPlanned(object) };
    // It may be a typo, or another program's kind of that name.
    if (namesake) return { whyNot: `the cluster lacks ${apiVersion}, and Ballast reads ${namesake.apiVersion}` };
    const nearest = nearestWord(
      kind,
      plannedKinds.map((resource) => resource.kind),
    );
    throw new UserError(
      `${where(["kind"])}: The cluster has no kind ${quote(kind)} in ${apiVersion}.${nearest ? ` Did you mean ${nearest}?` : ""}`,
    );
  }

  /** The kinds to plan with as if they were installed: those that the manifests define, or need in order to apply. */
  async assumed(): Promise<kinds.Resource[]> {
    const lacksGatewayApi = (await this.#served)?.(gateways).length === 0;
    return plannedKinds.filter(
      (one) => this.#definitions.has(kinds.qualifiedName(one)) || (lacksGatewayApi && gatewayKinds.includes(one)),
    );
  }

  /** A kind that has no CRD yet is planned as if it had the newest. */
  async #inAnyVersion(object: ManifestObject, resource: kinds.Resource): Promise<Coverage> {
    this.#served ??= servedVersions(this.#kube);
    const served = (await this.#served)(resource);
    const [newest] = served;
    if (!newest || this.#definitions.has(kinds.qualifiedName(resource))) return { resource };
    if (!hasVersion(served, object.manifest)) throw wrongVersion(object, newest);
    return hasVersion(served, resource)
      ? { resource }
      : { whyNot: `Ballast reads only ${resource.apiVersion}, so it sees none until the cluster's CRD is upgraded` };
  }
}
