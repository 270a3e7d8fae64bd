// Stand-ins for upstream: charts that make its objects, whose pods run nothing, and a holder of its Leases.
import { expect } from "vitest";
import { targetGroupBindings } from "../../src/api/binding.ts";
import * as kinds from "../../src/api/resources.ts";
import { formatMicroTime } from "../../src/api/time.ts";
import type { PodSpec } from "../../src/api/wire.ts";
import { sleep, systemClock } from "../../src/common/clock.ts";
import { packagePath } from "../../src/common/package-path.ts";
import { isConflict } from "../../src/kube/errors.ts";
import { eventually, Space, type World } from "../support/world.ts";
import { installUpstream, names, namespace, prepareAccount, system } from "./scene.ts";

export const standIns = {
  lbc: packagePath("test", "fixtures", "load-balancer-stand-in"),
  ca: packagePath("test", "fixtures", "autoscaler-stand-in"),
};
export const leaseNames = { [names.lbc]: "aws-load-balancer-controller-leader", [names.ca]: "cluster-autoscaler" };
export const standInIdentity = "stand-in";

/** As upstream, it takes a Lease only when that is free, and never releases it. */
async function renewLease(world: World, name: string) {
  const lease = await system(world).find(kinds.leases, name);
  const { holderIdentity, acquireTime } = lease?.spec ?? {};
  if (holderIdentity && holderIdentity !== standInIdentity) return;
  const now = formatMicroTime(Date.now());
  const spec = {
    holderIdentity: standInIdentity,
    leaseDurationSeconds: 2,
    acquireTime: holderIdentity ? acquireTime : now,
    renewTime: now,
  };
  await (lease
    ? world.kube.replace(kinds.leases, { ...lease, spec })
    : world.kube.create(kinds.leases, { metadata: { namespace, name }, spec }));
}

/** Whenever a stand-in has a pod and leader election, it competes for its Lease. The result ends that. */
export async function competeForLeases(world: World): Promise<() => Promise<void>> {
  for (const lease of Object.values(leaseNames)) await renewLease(world, lease);
  const stopping = new AbortController();
  const rounds = (async () => {
    while (!stopping.signal.aborted) {
      const pods = await system(world).list(kinds.pods);
      for (const [deployment, lease] of Object.entries(leaseNames)) {
        const competes = pods.some(
          ({ metadata, spec }) =>
            metadata.name.startsWith(deployment) && !/elect(ion)?=false/.test(JSON.stringify(spec)),
        );
        if (competes) await renewLease(world, lease).catch((error) => expect(isConflict(error), error).toBe(true));
      }
      await sleep(systemClock, 250, stopping.signal);
    }
  })();
  return () => {
    stopping.abort();
    return rounds;
  };
}

/** The Ingress shop/web is served. Ballast makes the load balancer that upstream would have made. */
export async function convergedUnderStandIns(world: World) {
  const flags = ["--controllers=load-balancers", "--default-tags=team=shop", "--leader-election-id=scene"];
  await world.controller.start({ flags });
  prepareAccount(world);
  await world.namespace({ name: "shop" });
  const shop = new Space(world.kube, "shop");
  await shop.app("web");
  await shop.readyPods("web");
  await shop.ingress("web");
  await shop.hostname("web");
  await eventually(async () => {
    const [binding] = await shop.list(targetGroupBindings);
    expect(binding?.status?.conditions?.[0]?.status).toBe("True");
    expect(world.aws.elb.targetsOf(binding.spec.targetGroupARN)).toMatchObject([
      { state: "healthy" },
      { state: "healthy" },
    ]);
  });
  await world.controller.stop();
  await world.root.delete(kinds.ingressClasses, "alb");
  await installUpstream(world, standIns);
}

/** Neither a webhook that fails closed with no ready pod behind it, nor Ballast leading beside an upstream that acts. */
export async function expectSafe(world: World) {
  const pods = (await system(world).list(kinds.pods)).filter(({ metadata }) => !metadata.deletionTimestamp);
  const ready = pods.filter(({ status }) =>
    status?.conditions?.some((one) => one.type === "Ready" && one.status === "True"),
  );
  for (const kind of [kinds.mutatingWebhookConfigurations, kinds.validatingWebhookConfigurations]) {
    for (const webhook of (await world.kube.list(kind)).flatMap(({ webhooks }) => webhooks ?? [])) {
      if (webhook.failurePolicy === "Ignore" || webhook.matchConditions?.some((one) => one.expression === "false"))
        continue;
      const program = webhook.clientConfig.service.name.startsWith("ballast") ? "ballast" : names.lbc;
      expect(
        ready.some(({ metadata }) => metadata.labels["app.kubernetes.io/instance"] === program),
        `${webhook.name} of ${program} has a ready pod`,
      ).toBe(true);
    }
  }
  for (const [deployment, name] of Object.entries(leaseNames)) {
    const holder = (await system(world).find(kinds.leases, name))?.spec?.holderIdentity ?? "";
    const actsAnyway = (await system(world).list(kinds.pods)).some(
      ({ metadata, spec }) => metadata.name.startsWith(deployment) && /elect(ion)?=false/.test(JSON.stringify(spec)),
    );
    // Ballast's identity is its host's name, an underscore and a UUID.
    expect(actsAnyway && holder.includes("_"), `${holder} holds ${name} beside ${deployment}`).toBe(false);
  }
}

/** Changes a stand-in's pods, and waits until they have been replaced. */
export async function editPods(world: World, name: string, edit: (pod: PodSpec) => unknown) {
  const { spec } = await system(world).get(kinds.deployments, name);
  edit(spec.template.spec);
  await system(world).patch(kinds.deployments, name, { spec: { template: spec.template } });
  await eventually(async () => {
    const { metadata, status } = await system(world).get(kinds.deployments, name);
    const counts = { replicas: spec.replicas, updatedReplicas: spec.replicas, availableReplicas: spec.replicas };
    expect(status).toMatchObject({ observedGeneration: metadata.generation, ...counts });
  });
}
