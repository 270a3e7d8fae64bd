// npm run check:migrate

import { expect } from "vitest";
import { isLoopbackOnly, rerunOnLoopbackOnly } from "../../bench/support/loopback-only.ts";
import { findBinary } from "../../sandbox/binaries/index.ts";
import { type DataPlane, startDataPlane } from "../../sandbox/dataplane/index.ts";
import { Teardown } from "../../sandbox/host/teardown.ts";
import { installCrds } from "../../sandbox/manifests.ts";
import { gateways } from "../../src/api/gateway.ts";
import { services } from "../../src/api/resources.ts";
import { asksForHelp, describeFlags } from "../../src/cli/help.ts";
import { messageOf, UserError } from "../../src/common/errors.ts";
import { splitCommandLine, unknownName } from "../../src/settings/command-line.ts";
import { optionalFlag, readFlags } from "../../src/settings/flags.ts";
import { existingPath, path } from "../support/path-flags.ts";
import { eventually, type Space, startWorld, type World } from "../support/world.ts";
import { askAdmission, fetchFrom, sendRequests, type Tally } from "./clients.ts";
import { patienceMs, rounds, type Stage } from "./rounds.ts";
import { installUpstream, mustMigrate, prepareAccount, worldOptions } from "./scene.ts";
import { upstreamImages } from "./upstream-images.ts";

const flags = {
  lbc: optionalFlag(existingPath, "The AWS Load Balancer Controller's binary. Required."),
  ca: optionalFlag(existingPath, "The Cluster Autoscaler's binary. Required."),
  "lbc-chart": optionalFlag(existingPath, "The former's Helm chart. Required."),
  "ca-chart": optionalFlag(existingPath, "The latter's Helm chart. Required."),
  "gateway-crds": optionalFlag(existingPath, "A file or folder with the Gateway API's CRDs. Required."),
  dir: optionalFlag(path, "A folder in which to keep every program's log."),
};

const gatewayManifests = `
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: { name: alb }
spec: { controllerName: gateway.k8s.aws/alb }
---
apiVersion: gateway.k8s.aws/v1
kind: TargetGroupConfiguration
metadata: { name: web }
spec: { targetReference: { name: web }, defaultConfiguration: { targetType: ip } }
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: { name: edge }
spec:
  gatewayClassName: alb
  listeners: [{ name: http, port: 80, protocol: HTTP, allowedRoutes: { namespaces: { from: Same } } }]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: { name: web }
spec:
  parentRefs: [{ group: gateway.networking.k8s.io, kind: Gateway, name: edge }]
  rules:
    - matches: [{ path: { type: PathPrefix, value: / } }]
      backendRefs: [{ group: "", kind: Service, name: web, port: 80, weight: 1 }]
`;

/** Two ALBs and an NLB, made by upstream, with the readiness gates and preStop sleep that its manual advises. */
async function openShop(world: World, plane: DataPlane): Promise<{ shop: Space; hostnames: string[] }> {
  const shop = await world.namespace({ name: "shop", gates: true });
  const serviceAnnotations = { "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type": "ip" };
  await eventually(() => shop.service("web", { serviceType: "LoadBalancer", serviceAnnotations }));
  await shop.ingress("web");
  await shop.apply(gatewayManifests);
  const ofGateway = await eventually(async () => (await shop.get(gateways, "edge")).status.addresses[0].value);
  const hostnames = [await shop.hostname("web"), await shop.hostname("web", services), ofGateway];
  const container = {
    name: "web",
    image: "web",
    ports: [{ containerPort: 8080 }],
    lifecycle: { preStop: { sleep: { seconds: 40 } } },
  };
  await shop.deployment("web", { podSpec: { containers: [container], terminationGracePeriodSeconds: 45 } });
  expect((await shop.readyPods("web"))[0].spec.readinessGates).toHaveLength(3);
  for (const hostname of hostnames) await eventually(() => fetchFrom(plane, hostname), patienceMs);
  return { shop, hostnames };
}

async function play(name: string, stage: Omit<Stage, "withoutAdmission">, hostnames: string[]): Promise<boolean> {
  const stopRequests = sendRequests(stage.plane, hostnames);
  const admissions: Tally[] = [];
  let stopAsking = askAdmission(stage.world, stage.shop);
  const withoutAdmission = async (work: () => Promise<unknown>) => {
    admissions.push(await stopAsking());
    await work();
    stopAsking = askAdmission(stage.world, stage.shop);
  };
  const outcome = await rounds[name]({ ...stage, withoutAdmission }).catch((error: Error) => error);
  const requests = await stopRequests();
  admissions.push(await stopAsking());
  const refusals = admissions.flatMap(({ failures }) => failures);
  const failures = [
    ...(outcome instanceof Error ? [outcome] : []),
    ...requests.failures.slice(0, 5),
    ...refusals.slice(0, 5),
  ];
  console.log(`${failures.length === 0 ? "ok  " : "FAIL"}  ${name}: ${outcome instanceof Error ? "" : outcome}`);
  const asked = admissions.reduce((sum, { tried }) => sum + tried, 0);
  console.log(
    `      ${requests.failures.length} of ${requests.tried} requests lost, ${refusals.length} of ${asked} rounds of admission refused`,
  );
  for (const failure of failures) console.log(failure);
  return failures.length === 0;
}

async function main(args: string[]): Promise<number> {
  const names = Object.keys(rounds);
  if (asksForHelp(args)) {
    console.log(`Usage: npm run check:migrate -- --lbc=PATH --ca=PATH --lbc-chart=PATH --ca-chart=PATH [ROUND]...

Rounds: ${names.join(", ")}
Exits 0 when all pass, 2 when one fails, and 1 when they could not be run.
${describeFlags("Flags", flags)}`);
    return 0;
  }
  const { flags: given, positionals } = splitCommandLine(args, [flags]);
  const option = readFlags(flags, given);
  const unknown = positionals.find((name) => !names.includes(name));
  if (unknown !== undefined) throw unknownName("round", unknown, names);
  const missing = ["lbc", "ca", "lbc-chart", "ca-chart", "gateway-crds"].find((name) => !option(name));
  if (missing)
    throw new UserError(
      `This needs upstream's binaries and charts, and the Gateway API's CRDs. Pass --${missing}=PATH.`,
    );
  // Nothing can be downloaded from inside the namespace.
  await findBinary("helm");
  if (!isLoopbackOnly()) return rerunOnLoopbackOnly();

  const teardown = new Teardown();
  try {
    const images = { ...worldOptions.images, ...upstreamImages(option("lbc"), option("ca")) };
    const world = await startWorld({
      ...worldOptions,
      images,
      bare: true,
      dir: option("dir"),
      kubelets: { timeScale: 1 },
    });
    teardown.add(() => world.stop());
    const plane = await startDataPlane(world);
    teardown.add(() => plane.stop());
    const charts = { lbc: option("lbc-chart"), ca: option("ca-chart") };
    prepareAccount(world);
    await installCrds(world.kube, [option("gateway-crds")]);
    await installUpstream(world, charts);
    const { shop, hostnames } = await openShop(world, plane);
    await eventually(() => mustMigrate(world), patienceMs);
    for (const name of names.filter((one) => positionals.length === 0 || positionals.includes(one))) {
      if (!(await play(name, { world, plane, shop, charts }, hostnames))) return 2;
    }
    return 0;
  } finally {
    await teardown.run();
  }
}

process.exit(
  await main(process.argv.slice(2)).catch((error: unknown) => {
    console.error(error instanceof UserError ? messageOf(error) : error);
    return 1;
  }),
);
