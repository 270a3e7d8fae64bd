// How long the webhooks take to answer, with every binding in the namespace of the object under review.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { waitFor } from "../sandbox/host/wait.ts";
import type { Sandbox } from "../sandbox/index.ts";
import { targetGroupBindings } from "../src/api/binding.ts";
import { services } from "../src/api/resources.ts";
import { preStopKey } from "../src/balancing/targets/decide/pre-stop.ts";
import { chunked } from "../src/common/collections.ts";
import { type AdmissionTrial, timeAdmissions } from "./support/admission.ts";
import type { Benchmark, Measurement } from "./support/benchmark.ts";
import { withSandbox } from "./support/programs.ts";
import { percentile } from "./support/statistics.ts";

const namespace = "default";
const editEvery = 20;

async function addBinding({ kube, aws, network }: Sandbox, name: string): Promise<void> {
  const metadata = { namespace, name };
  const group = { Name: name, VpcId: network.vpc.id, Port: 80, Protocol: "HTTP", TargetType: "ip" } as const;
  const spec = { targetGroupARN: aws.elb.addTargetGroup(group).arn, serviceRef: { name, port: 80 } };
  const ports = [{ port: 80 }];
  await kube.create(services, { metadata, spec: { clusterIP: "None", selector: { app: name }, ports } });
  await kube.create(targetGroupBindings, { metadata, spec });
}

type Trial = Pick<AdmissionTrial, "path" | "objects" | "expected" | "before">;

function trialsOf({ kube }: Sandbox, names: readonly string[]): Record<string, Trial> {
  const pod = (name: string, annotations = {}): object => ({
    kind: "Pod",
    metadata: { namespace, name, labels: { app: name }, annotations },
    spec: { containers: [{ name, image: name }] },
  });
  const ingress = (name: string): object => ({
    kind: "Ingress",
    metadata: { namespace, name, annotations: { "alb.ingress.kubernetes.io/target-typ": "ip" } },
    spec: { ingressClassName: "alb", defaultBackend: { service: { name, port: { number: 80 } } } },
  });
  const service = { kind: "Service", metadata: { namespace, name: "new" }, spec: { type: "LoadBalancer" } };
  const pods = { path: "/mutate-v1-pod", objects: names.map((name) => pod(name)), expected: "JSONPatch" };
  const edit = async (count: number): Promise<unknown> =>
    count % editEvery === 0 &&
    kube.patch(
      services,
      { namespace, name: names[0] ?? "" },
      { spec: { ports: [{ port: 80, targetPort: 1 + count }] } },
    );
  return {
    "Pod admission": pods,
    [`Pod admission, with a Service edited every ${editEvery}`]: { ...pods, before: edit },
    "Pod admission, with a preStop sleep": {
      ...pods,
      objects: names.map((name) => pod(name, { [preStopKey]: "true" })),
    },
    "Service admission": { path: "/mutate-v1-service", objects: [service], expected: "JSONPatch" },
    "Ingress admission": { path: "/validate-networking-v1-ingress", objects: names.map(ingress), expected: "warnings" },
  };
}

export const run: Benchmark = async ({ quick, signal, progress }) => {
  const names = Array.from({ length: quick ? 20 : 1000 }, (_, index) => `site-${index}`);
  return withSandbox({ scheduler: false, controllerManager: false, nodes: 0, signal }, async (sandbox) => {
    progress(`making ${names.length} bindings`);
    for (const batch of chunked(names, 20)) await Promise.all(batch.map((name) => addBinding(sandbox, name)));
    const controller = await sandbox.newController({ flags: ["--controllers=load-balancers"] });
    await controller.start();
    const isSettled = async (): Promise<boolean> =>
      (await sandbox.kube.list(targetGroupBindings)).every(({ status }) => status?.conditions?.length);
    await waitFor("every binding to have a status", isSettled, { signal, intervalMs: 1000, timeoutMs: 600_000 });

    const ca = await readFile(join(sandbox.webhook?.certDir ?? "", "tls.crt"));
    const measurements: Measurement[] = [];
    for (const [name, trial] of Object.entries(trialsOf(sandbox, names))) {
      signal.throwIfAborted();
      progress(name);
      const value = percentile(await timeAdmissions({ ...trial, port: controller.ports.webhook, ca, namespace }), 99);
      measurements.push({
        measure: `${name}, p99, ${names.length} bindings`,
        value,
        unit: "ms",
        target: { atMost: 10 },
      });
    }
    return measurements;
  });
};
