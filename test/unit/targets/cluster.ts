import { trimBinding } from "../../../src/api/binding.ts";
import { keyOf } from "../../../src/api/ref.ts";
import { TargetCaches } from "../../../src/balancing/targets/caches.ts";
import { createLogger } from "../../../src/common/log.ts";
import { TransformedCache } from "../../../src/kube/cache.ts";

export const arn = "arn:aws:elasticloadbalancing:eu-west-1:111122223333:targetgroup/web/0123456789abcdef";
export const gate = "target-health.elbv2.k8s.aws/web";

export function rawBinding(spec = {}, metadata = {}, status = undefined) {
  return {
    metadata: {
      namespace: "shop",
      name: "web",
      uid: metadata.name ?? "web",
      generation: 1,
      creationTimestamp: "2026-01-01T00:00:00Z",
      ...metadata,
    },
    spec: { targetGroupARN: arn, targetType: "ip", serviceRef: { name: "web", port: 80 }, ...spec },
    status,
  };
}

export const binding = (spec = {}, metadata = {}, status = undefined) =>
  trimBinding(rawBinding(spec, metadata, status));

function liveCache(trim) {
  const cache = new TransformedCache(trim, createLogger("silent"), () => {});
  cache.reached("1");
  cache.setState("live");
  return cache;
}

/** The real caches and indexes, filled by hand. It starts with Service shop/web, its empty slice and one node. */
export function cluster(watchNamespace = undefined) {
  const caches = new TargetCaches(
    { cache: (_resource, { trim }) => liveCache(trim) },
    liveCache((one) => one),
    watchNamespace,
  );
  const put = (cache, object) => cache.put(keyOf(object.metadata), object);
  const endpoints = new Map();
  const self = {
    caches,
    bind(spec = {}, metadata = {}) {
      const raw = rawBinding(spec, metadata);
      put(caches.bindings, raw);
      return caches.bindings.get(keyOf(raw.metadata));
    },
    service(spec = {}, name = "web", annotations = {}) {
      const ports = [{ name: "http", protocol: "TCP", port: 80, targetPort: 8080, nodePort: 30080 }];
      const full = { type: "NodePort", selector: { app: name }, ipFamilies: [], ports, ...spec };
      caches.services.put(`shop/${name}`, { kind: "Service", namespace: "shop", name, annotations, spec: full });
    },
    node(name: string, { ready = "True", labels = {}, taints = [], providerID = `aws:///a/i-${name}`, address } = {}) {
      const status = {
        conditions: [{ type: "Ready", status: ready }],
        addresses: address && [{ type: "InternalIP", address }],
      };
      put(caches.nodeCache, { metadata: { name, labels }, spec: { taints, providerID }, status });
    },
    slice({ addressType = "IPv4", ports = [{ name: "http", port: 8080 }] } = {}) {
      const metadata = { namespace: "shop", name: "web-1", labels: { "kubernetes.io/service-name": "web" } };
      put(caches.slices, { metadata, addressType, ports, endpoints: [...endpoints.values()] });
    },
    /** A pod and its endpoint. */
    pod(
      name: string,
      address: string,
      { node = "a", containersReady = true, gated = false, endpoint = {}, metadata = {} } = {},
    ) {
      put(caches.podCache, {
        metadata: {
          namespace: "shop",
          name,
          uid: name,
          labels: { app: "web" },
          creationTimestamp: "1970-01-01T00:00:00Z",
          ...metadata,
        },
        spec: {
          nodeName: node,
          containers: [{ name: "app", ports: [{ name: "http", containerPort: 8080 }] }],
          readinessGates: gated ? [{ conditionType: gate }] : [],
        },
        status: {
          podIP: address,
          conditions: [{ type: "ContainersReady", status: containersReady ? "True" : "False" }],
        },
      });
      const conditions = { ready: containersReady && !gated, ...endpoint };
      endpoints.set(name, {
        addresses: [address],
        nodeName: node,
        conditions,
        targetRef: { kind: "Pod", name, uid: name },
      });
      self.slice({ addressType: address.includes(":") ? "IPv6" : "IPv4" });
    },
  };
  self.service();
  self.slice();
  self.node("a");
  return self;
}
