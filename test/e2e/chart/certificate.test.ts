// Two replicas keep one certificate for a real API server. Their clock starts in the past, and catches up.
import { once } from "node:events";
import { connect as connectTls } from "node:tls";
import { Registry } from "prom-client";
import { expect, onTestFinished, test } from "vitest";
import { reservePort } from "../../../sandbox/host/ports.ts";
import { applyManifests, parseManifests } from "../../../sandbox/manifests.ts";
import { CertificateRotator } from "../../../src/admission/rotator.ts";
import { serveAdmission } from "../../../src/admission/server.ts";
import { mutatingWebhookConfigurations, secrets, services } from "../../../src/api/resources.ts";
import { connect } from "../../../src/kube/client.ts";
import { Watches } from "../../../src/kube/watches.ts";
import { renderText } from "../../support/chart.ts";
import { useControlPlane } from "../../support/cluster.ts";
import { eventually } from "../../support/eventually.ts";
import { capturedLog } from "../../support/log.ts";
import { ManualClock } from "../../support/manual-clock.ts";

const plane = useControlPlane();
const namespace = "kube-system";
const secret = { namespace, name: "ballast-webhook" };
const expiryMetric = "ballast_webhook_certificate_expiry_timestamp_seconds";
const hour = 3_600_000;

async function startReplica(clock: ManualClock, kubeconfig: string) {
  const stop = new AbortController();
  const kube = await connect({ kubeconfig, env: {} });
  onTestFinished(() => {
    stop.abort();
    kube.close();
  });
  const { log } = capturedLog();
  const context = { clock, log, kube, namespace, signal: stop.signal, metrics: new Registry() };
  const watches = new Watches({ client: kube, log });
  const keeper = new CertificateRotator(
    { ...context, watches },
    { secret: secret.name, configuration: "ballast", validityMs: 3 * hour },
  );
  watches.start(stop.signal);
  const port = await reservePort({ add: onTestFinished });
  const patch = [{ op: "add", path: "/spec/loadBalancerClass", value: "example.com/seen" }];
  const routes = { "/mutate-v1-service": () => ({ patch }) };
  await serveAdmission(context, { address: { host: "127.0.0.1", port }, credentials: keeper, routes });
  const expiry = async () => (await context.metrics.getSingleMetric(expiryMetric)?.get())?.values[0]?.value;
  return { port, keeper, expiry };
}

test("replicas share a certificate, renew it with no failed admission, and restore what is emptied", async () => {
  const kube = await connect({ kubeconfig: plane.kubeconfig, env: {} });
  onTestFinished(() => kube.close());
  const objects = parseManifests(await renderText({ webhookConfig: { timeoutSeconds: 30 } }));
  const ofKinds = (pattern: RegExp) => objects.filter(({ kind }) => pattern.test(kind));
  await applyManifests(kube, ofKinds(/Role|Service/));
  const clock = new ManualClock(Date.now() - 2 * hour);
  const kubeconfig = await plane.kubeconfigFor({ namespace, name: "ballast" });
  const replicas = await Promise.all([startReplica(clock, kubeconfig), startReplica(clock, kubeconfig)]);
  expect(replicas[0].keeper.obstacle).toMatch(/Secret kube-system\/ballast-webhook does not exist/);

  await plane.routeWebhook(secret, () => replicas.map(({ port }) => port));
  await applyManifests(kube, ofKinds(/Secret|Mutating/));
  const admit = async () => {
    // The API server keeps its connections, so each replica is also put through a new handshake.
    const ca = await bundle();
    for (const { port } of replicas) {
      const socket = connectTls({ host: "127.0.0.1", port, servername: "ballast-webhook.kube-system.svc", ca });
      await once(socket, "secureConnect").finally(() => socket.destroy());
    }
    const service = { metadata: { namespace, name: "bare" }, spec: { type: "LoadBalancer", ports: [{ port: 80 }] } };
    expect((await kube.create(services, service, { dryRun: true })).spec?.loadBalancerClass).toBe("example.com/seen");
  };
  const expiries = () => Promise.all(replicas.map(({ expiry }) => expiry()));
  const stored = async () => (await kube.get(secrets, secret))?.data ?? {};
  const bundle = async () =>
    atob(
      (await kube.get(mutatingWebhookConfigurations, { name: "ballast" }))?.webhooks?.[0]?.clientConfig.caBundle ?? "",
    );
  await eventually(admit);
  const [first, alsoFirst] = await expiries();
  expect(alsoFirst).toBe(first);

  // `eventually` would retry a failed admission, so failures are counted apart.
  const failures: unknown[] = [];
  const admittingUntil = (check: () => Promise<unknown>, stepMs: number) =>
    eventually(async () => {
      await admit().catch((error) => failures.push(error));
      await clock.advance(stepMs);
      await check();
    });
  await clock.advance(2 * hour);
  await admittingUntil(async () => expect((await bundle()).match(/BEGIN/g)).toHaveLength(2), 0);
  expect(await expiries()).toEqual([first, first]);
  await admittingUntil(async () => expect(Math.min(...(await expiries()))).toBeGreaterThan(first), 5000);
  await admit();
  expect(failures).toEqual([]);

  const renewed = await stored();
  expect(Object.keys(renewed).sort()).toEqual(["previous.crt", "previous.key", "tls.crt", "tls.key", "version"]);
  await kube.patch(secrets, secret, { data: null });
  await kube.delete(mutatingWebhookConfigurations, { name: "ballast" });
  await applyManifests(kube, ofKinds(/Mutating/));
  await eventually(async () => expect(await stored()).toEqual(renewed));
  await eventually(async () => expect(await bundle()).toContain(atob(renewed["tls.crt"])));

  const later = { ...renewed, version: btoa("2"), extra: btoa("kept") };
  await kube.patch(secrets, secret, { data: later });
  await clock.advance(24 * hour);
  const third = await startReplica(clock, kubeconfig);
  expect([third.keeper.obstacle, await stored()]).toEqual([undefined, later]);
});
