import { expect } from "vitest";
import { applyManifests, parseManifests } from "../../sandbox/manifests.ts";
import { endpointSlices, events, ingresses, pods, type Resource, services } from "../../src/api/resources.ts";
import { matchesSelector } from "../../src/api/selector.ts";
import type { KubeEvent, KubeObject, Labels, Manifest, Pod, PodSpec } from "../../src/api/wire.ts";
import type { KubeClient } from "../../src/kube/client.ts";
import { eventually } from "./eventually.ts";

export interface AppOptions {
  readonly replicas?: number;
  /** The container's port, named `http`. The Service's is 80. */
  readonly port?: number;
  readonly requests?: Labels;
  readonly podAnnotations?: Labels;
  readonly podSpec?: Partial<PodSpec>;
  readonly serviceType?: "ClusterIP" | "NodePort" | "LoadBalancer";
  readonly serviceAnnotations?: Labels;
}

export interface IngressOptions {
  /** Without the prefix `alb.ingress.kubernetes.io/`, unless the key has one of its own. Targets default to `ip`. */
  readonly annotations?: Labels;
  readonly host?: string;
  /** The Service behind each path prefix. By default `/` leads to the Service of the Ingress's name. */
  readonly paths?: Labels;
}

/** One namespace as a test sees it. Cluster-wide kinds are within reach too. */
export class Space {
  readonly name: string;
  readonly #kube: KubeClient;

  constructor(kube: KubeClient, name: string) {
    this.#kube = kube;
    this.name = name;
  }

  /** Server-side apply of YAML documents and objects. */
  async apply(...inputs: (string | (Manifest & Record<string, unknown>))[]): Promise<Manifest[]> {
    const placed: Manifest[] = [];
    for (const manifest of inputs.flatMap((input) => (typeof input === "string" ? parseManifests(input) : [input]))) {
      const namespace = (await this.#kube.resourceOf(manifest))?.namespaced ? this.name : undefined;
      placed.push({ ...manifest, metadata: { namespace, ...manifest.metadata } });
    }
    return applyManifests(this.#kube, placed);
  }

  find<T extends KubeObject>(resource: Resource<T>, name: string): Promise<T | undefined> {
    return this.#kube.get(resource, this.#nameOf(resource, name));
  }

  /** Fails when there is no such object. */
  async get<T extends KubeObject>(resource: Resource<T>, name: string): Promise<T> {
    return (await this.find(resource, name)) ?? expect.fail(`There is no ${resource.kind} ${name} in ${this.name}.`);
  }

  list<T extends KubeObject>(resource: Resource<T>, labelSelector?: string): Promise<T[]> {
    return this.#kube.list(resource, { namespace: resource.namespaced ? this.name : undefined, labelSelector });
  }

  /** A merge patch: `null` removes a field. */
  patch<T extends KubeObject>(resource: Resource<T>, name: string, patch: object): Promise<T> {
    return this.#kube.patch(resource, this.#nameOf(resource, name), patch);
  }

  annotate<T extends KubeObject>(resource: Resource<T>, name: string, annotations: Record<string, string | null>) {
    return this.patch(resource, name, { metadata: { annotations } });
  }

  /** Does not wait for finalizers: `gone` does. */
  async delete(resource: Resource, name: string): Promise<void> {
    await this.#kube.delete(resource, this.#nameOf(resource, name));
  }

  async gone(resource: Resource, name: string): Promise<void> {
    await eventually(async () => expect((await this.find(resource, name))?.metadata).toBeUndefined());
  }

  events(resource: Resource, name: string): Promise<KubeEvent[]> {
    const fieldSelector = `involvedObject.kind=${resource.kind},involvedObject.name=${name}`;
    return this.#kube.list(events, { namespace: resource.namespaced ? this.name : undefined, fieldSelector });
  }

  async warnings(resource: Resource, name: string): Promise<KubeEvent[]> {
    return (await this.events(resource, name)).filter(({ type }) => type === "Warning");
  }

  /** Waits for an Event on the object whose `Type Reason: message` matches. */
  event(resource: Resource, name: string, pattern: RegExp): Promise<KubeEvent> {
    const text = ({ type, reason, message }: KubeEvent) => `${type} ${reason}: ${message}`;
    return eventually(async () => {
      const all = await this.events(resource, name);
      const found = all.find((event) => pattern.test(text(event)));
      return found ?? expect.fail(`No Event matches ${pattern} among:\n${all.map(text).join("\n")}`);
    });
  }

  /** A Deployment whose pods have the label `app=NAME`. */
  async deployment(name: string, options: AppOptions = {}): Promise<void> {
    const { replicas = 2, port = 8080, requests, podAnnotations, podSpec } = options;
    const labels = { app: name };
    const containers = [{ name, image: name, ports: [{ name: "http", containerPort: port }], resources: { requests } }];
    const template = { metadata: { labels, annotations: podAnnotations }, spec: { containers, ...podSpec } };
    const spec = { replicas, selector: { matchLabels: labels }, template };
    await this.apply({ apiVersion: "apps/v1", kind: "Deployment", metadata: { name }, spec });
  }

  async service(name: string, { port = 8080, serviceType, serviceAnnotations }: AppOptions = {}): Promise<void> {
    const spec = { type: serviceType, selector: { app: name }, ports: [{ name: "http", port: 80, targetPort: port }] };
    await this.apply({ apiVersion: "v1", kind: "Service", metadata: { name, annotations: serviceAnnotations }, spec });
  }

  /** A Service and its Deployment. It does not wait: `readyPods` does. */
  async app(name: string, options: AppOptions = {}): Promise<void> {
    await this.service(name, options);
    await this.deployment(name, options);
  }

  async ingress(name: string, { annotations, host, paths = { "/": name } }: IngressOptions = {}): Promise<void> {
    const prefixed = Object.entries({ "target-type": "ip", ...annotations }).map(([key, value]) => [
      key.includes("/") ? key : `alb.ingress.kubernetes.io/${key}`,
      value,
    ]);
    const http = {
      paths: Object.entries(paths).map(([path, service]) => ({
        path,
        pathType: "Prefix",
        backend: { service: { name: service, port: { number: 80 } } },
      })),
    };
    await this.apply({
      apiVersion: "networking.k8s.io/v1",
      kind: "Ingress",
      metadata: { name, annotations: Object.fromEntries(prefixed) },
      spec: { ingressClassName: "alb", rules: [{ host, http }] },
    });
  }

  /** Waits until the status of an Ingress, or of a Service, names a load balancer. */
  hostname(name: string, resource: Resource<LoadBalanced> = ingresses): Promise<string> {
    return eventually(async () => {
      const [address] = (await this.get(resource, name)).status?.loadBalancer?.ingress ?? [];
      return address?.hostname ?? expect.fail(`${resource.kind} ${name} has no address.`);
    });
  }

  /** Waits until the app has exactly this many pods, all of them Ready, and its Services know it. */
  readyPods(app: string, count = 2): Promise<Pod[]> {
    return eventually(async () => {
      const found = await this.list(pods, `app=${app}`);
      const readiness = found.map(({ metadata, status }) =>
        metadata.deletionTimestamp ? "Terminating" : status?.conditions?.find(({ type }) => type === "Ready")?.status,
      );
      expect(readiness).toEqual(Array(count).fill("True"));
      await this.#expectEndpoints(found);
      return found;
    });
  }

  /** EndpointSlices follow pods after a moment, and they are what Ballast reads. */
  async #expectEndpoints(ready: readonly Pod[]): Promise<void> {
    for (const { metadata, spec } of await this.list(services)) {
      const selector = spec?.selector && { matchLabels: spec.selector };
      const selected = ready.filter((pod) => selector && matchesSelector(selector, pod.metadata.labels));
      if (selected.length === 0) continue;
      const slices = await this.list(endpointSlices, `kubernetes.io/service-name=${metadata.name}`);
      const serving = slices.flatMap(({ endpoints }) => endpoints ?? []).filter(({ conditions }) => conditions?.ready);
      expect(serving.map(({ targetRef }) => targetRef?.name)).toEqual(
        expect.arrayContaining(selected.map((pod) => pod.metadata.name)),
      );
    }
  }

  #nameOf(resource: Resource, name: string) {
    return { name, namespace: resource.namespaced ? this.name : undefined };
  }
}

type LoadBalanced = KubeObject & { status?: { loadBalancer?: { ingress?: { hostname?: string }[] } } };
