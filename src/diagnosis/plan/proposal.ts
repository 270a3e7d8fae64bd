// Manifests, turned into the cluster that applying them would give.

import { z } from "zod";
import { capacityBuffers } from "../../api/capacity.ts";
import { gateways, isRouteKind, listenerSets, routeResources } from "../../api/gateway.ts";
import { describeRef, keyOf, type ObjectRef } from "../../api/ref.ts";
import * as kinds from "../../api/resources.ts";
import { selectorText } from "../../api/selector.ts";
import { formatTime } from "../../api/time.ts";
import type { KubeObject, Service } from "../../api/wire.ts";
import { parentsOf } from "../../balancing/sources/gateway/relatives.ts";
import { trimListenerSet, trimRoute } from "../../balancing/sources/index.ts";
import { chunked, groupBy, isDefined } from "../../common/collections.ts";
import { sameValue } from "../../common/digest.ts";
import { UserError } from "../../common/errors.ts";
import { listInWords, quote } from "../../common/text.ts";
import type { KubeClient } from "../../kube/client.ts";
import { isCapacityKind } from "../capacity.ts";
import type { ManifestObject } from "../input/manifests.ts";
import { attempt } from "../session/read-result.ts";
import { admit } from "./admit.ts";
import { serviceNameLabel, slicesFor } from "./decide/endpoints.ts";
import { PlannedKinds, sourceKinds, workloadKinds } from "./kinds.ts";
import { isOf, Overlay } from "./overlay.ts";
import { provision, rollOut } from "./workloads.ts";

interface Input {
  readonly applied: readonly ManifestObject[];
  readonly deleted: readonly ManifestObject[];
  /** kubectl's `-n`. */
  readonly namespace: string | undefined;
}

export interface Proposal {
  readonly overlay: Overlay;
  /** The objects that affect load balancers or nodes. */
  readonly objects: readonly ObjectRef[];
  readonly hasWorkloads: boolean;
  /** What the plan cannot vouch for, as sentences. */
  readonly caveats: readonly string[];
}

interface Placed extends ManifestObject {
  readonly resource: kinds.Resource;
  readonly ref: ObjectRef;
}

function placed(
  kube: KubeClient,
  { manifest, where }: ManifestObject,
  resource: kinds.Resource,
  given: string | undefined,
): Placed {
  const inManifest = manifest.metadata.namespace;
  if (resource.namespaced && inManifest && given && inManifest !== given) {
    throw new UserError(
      `${where(["metadata", "namespace"])}: The namespace is ${quote(inManifest)}, and -n says ${quote(given)}. Leave one out.`,
    );
  }
  const metadata = {
    ...manifest.metadata,
    namespace: resource.namespaced ? (inManifest ?? given ?? kube.contextNamespace) : undefined,
  };
  const { apiVersion } = resource;
  return { manifest: { ...manifest, apiVersion, metadata }, where, resource, ref: kinds.refTo(resource, metadata) };
}

const secretSchema = z.object({
  data: z.record(z.string(), z.string()).nullish(),
  stringData: z.record(z.string(), z.string()).nullish(),
});

/** A Secret is sent nowhere, and no message quotes it. */
function secretOf({ manifest, where }: Placed): KubeObject {
  const { data, stringData } = secretSchema.safeParse(manifest).data ?? {};
  if (data === undefined && stringData === undefined && (manifest.data || manifest.stringData)) {
    throw new UserError(`${where([])}: A value of this Secret is not text. Put it in quotes.`);
  }
  const encoded = Object.entries(stringData ?? {}).map(([key, text]) => [key, Buffer.from(text).toString("base64")]);
  return { ...manifest, ...{ data: { ...data, ...Object.fromEntries(encoded) } } };
}

const targetsUnknown = "Pod targets and their node rules were not evaluated for";

/** Whether it has a node port that neither its manifest nor the live Service gives it. */
function getsNodePorts(service: Service, live: Service | undefined, manifest: Service): boolean {
  const portsOf = (one: Service | undefined): number[] =>
    [one?.spec?.healthCheckNodePort, ...(one?.spec?.ports ?? []).map(({ nodePort }) => nodePort)].filter(isDefined);
  const known = [...portsOf(live), ...portsOf(manifest)];
  return portsOf(service).some((port) => !known.includes(port));
}

function parentsIn(object: KubeObject | undefined): ObjectRef[] {
  if (object && isOf(listenerSets, object)) return parentsOf(trimListenerSet(object));
  const { kind = "" } = object ?? {};
  return object && isRouteKind(kind) && isOf(routeResources[kind], object) ? parentsOf(trimRoute(kind, object)) : [];
}

class ProposalBuilder {
  readonly overlay = new Overlay();
  /** Those that the objects name before the change, since a Gateway that loses a route changes too. */
  readonly formerParents: ObjectRef[] = [];
  readonly #kube: KubeClient;
  readonly #caveats: { readonly lead: string; readonly why: string; readonly subject: string }[] = [];

  constructor(kube: KubeClient) {
    this.#kube = kube;
  }

  get caveats(): string[] {
    return [...groupBy(this.#caveats, ({ lead, why }) => `${lead}\n${why}`)]
      .map(([key, all]) =>
        key.replace("\n", () => ` ${listInWords(all.map(({ subject }) => subject).sort(), "and", 4)}: `),
      )
      .map((text) => `${text}.`)
      .sort();
  }

  addCaveat(lead: string, ref: ObjectRef, why: string | undefined): void {
    if (why) this.#caveats.push({ lead, why, subject: describeRef(ref) });
  }

  async apply(entry: Placed): Promise<void> {
    const { resource, ref } = entry;
    if (resource === kinds.secrets) return this.overlay.put(secretOf(entry));
    const admitted = await admit(this.#kube, resource, entry);
    this.addCaveat("The API server did not check or default", ref, admitted.unchecked);
    if (workloadKinds.includes(resource)) {
      return this.addCaveat(
        "Nodes were not fully evaluated for",
        ref,
        await rollOut(this.#kube, this.overlay, admitted),
      );
    }
    const { object, live } = admitted;
    if (isCapacityKind(resource)) return this.#putCapacity(object, ref);
    this.overlay.put(object);
    this.formerParents.push(...parentsIn(live));
    if (!live && isOf(kinds.persistentVolumeClaims, object))
      this.addCaveat("Zones were not evaluated for", ref, await provision(this.#kube, this.overlay, object));
    if (!live && (resource === kinds.services || resource === gateways))
      this.addCaveat(
        "Names in AWS are provisional for",
        ref,
        "they end in a digest of a UID that Kubernetes has yet to give",
      );
    if (!isOf(kinds.services, object)) return;
    if (getsNodePorts(object, live, entry.manifest))
      this.addCaveat(
        "Node ports are provisional for",
        ref,
        "Kubernetes draws them anew, which also changes the names of instance target groups",
      );
    await this.#foreseeEndpoints(object, live, ref);
  }

  async delete({ resource, ref }: Placed): Promise<void> {
    if (!sourceKinds.includes(resource))
      return this.addCaveat(
        "Deletion was not evaluated for",
        ref,
        "only that of Ingresses, Services, classes, bindings and what shapes a Gateway is",
      );
    const live = await this.#kube.get(resource, ref);
    this.formerParents.push(...parentsIn(live));
    if (!live?.metadata.finalizers?.length)
      return this.overlay.hide(resource, ({ metadata }) => keyOf(metadata) === keyOf(ref));
    this.overlay.put({ ...live, metadata: { ...live.metadata, deletionTimestamp: new Date().toISOString() } });
  }

  /** A request ages from its creation, of which a manifest that the API server has not seen says nothing. */
  #putCapacity(object: KubeObject, ref: ObjectRef): void {
    this.overlay.put({ ...object, metadata: { creationTimestamp: formatTime(Date.now()), ...object.metadata } });
    if (capacityBuffers.some((resource) => isOf(resource, object) && object.spec?.scalableRef))
      this.addCaveat(
        "The count is provisional for",
        ref,
        "a scalableRef is read from the cluster, and not from manifests",
      );
  }

  /** A Service that is new, or selects or maps anew, gets its endpoints from the pods that run now. */
  async #foreseeEndpoints(service: Service, live: Service | undefined, ref: ObjectRef): Promise<void> {
    const supply = ({ spec }: Service): unknown => [
      spec?.selector,
      spec?.publishNotReadyAddresses,
      spec?.ports?.map(({ name, port, targetPort }) => [name, targetPort ?? port]),
    ];
    if (live && sameValue(supply(live), supply(service))) return;
    const { namespace, name } = ref;
    const labelSelector = selectorText(service.spec?.selector);
    if (service.spec?.type === "ExternalName") return;
    if (!labelSelector)
      return this.addCaveat(targetsUnknown, ref, "without a selector, the endpoints come from elsewhere");
    // With no EndpointSlices, its targets are taken as unknown and left alone.
    this.overlay.hide(
      kinds.endpointSlices,
      ({ metadata }) => metadata.namespace === namespace && metadata.labels?.[serviceNameLabel] === name,
    );
    const selected = await attempt(() => this.#kube.list(kinds.pods, { namespace, labelSelector }));
    if (selected.state !== "read") return this.addCaveat(targetsUnknown, ref, "the pods could not be listed");
    for (const slice of slicesFor(service, selected.value)) this.overlay.put(slice);
    if (!selected.value.some(({ status }) => status?.podIP))
      this.addCaveat(targetsUnknown, ref, "no selected pod has an address yet");
  }
}

/** @throws UserError for a manifest that could not be applied */
export async function propose(kube: KubeClient, { applied, deleted, namespace }: Input): Promise<Proposal> {
  const drafter = new ProposalBuilder(kube);
  const planned = new PlannedKinds(kube, applied);
  const place = async (files: readonly ManifestObject[]): Promise<Map<string, Placed>> => {
    const entries = new Map<string, Placed>();
    for (const fromFile of files) {
      const coverage = await planned.coverageOf(fromFile);
      if (!coverage.resource) {
        drafter.addCaveat("Not judged:", { ...fromFile.manifest, ...fromFile.manifest.metadata }, coverage.whyNot);
        continue;
      }
      const entry = placed(kube, fromFile, coverage.resource, namespace);
      // As under kubectl, the last of two wins.
      entries.set(describeRef(entry.ref), entry);
    }
    return entries;
  };
  const toApply = await place(applied);
  // An object in both has only moved to another file.
  const toDelete = [...(await place(deleted))].flatMap(([name, entry]) => (toApply.has(name) ? [] : entry));
  for (const batch of chunked([...toApply.values()], 8)) {
    const failure = (await Promise.allSettled(batch.map((entry) => drafter.apply(entry)))).find(
      (one) => one.status === "rejected",
    );
    if (failure) throw failure.reason;
  }
  for (const entry of toDelete) await drafter.delete(entry);
  for (const resource of await planned.assumed()) drafter.overlay.define(resource);
  return {
    overlay: drafter.overlay,
    objects: [...[...toApply.values(), ...toDelete].map(({ ref }) => ref), ...drafter.formerParents],
    hasWorkloads: [...toApply.values()].some(
      ({ resource }) => workloadKinds.includes(resource) || isCapacityKind(resource) || resource === kinds.podTemplates,
    ),
    caveats: drafter.caveats,
  };
}
