// Drives an Ingress, its Services and ReplicaSets as Argo Rollouts does, and verifies the result as it does.
import { expect } from "vitest";
import { ingress, newApp, podTemplate } from "../../../sandbox/checker/sequence/app.ts";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import { ingresses, replicaSets, services } from "../../../src/api/resources.ts";
import { alb, only, someoneElse } from "../../support/balancers.ts";
import { eventually, type Space } from "../../support/world.ts";
import type { Traffic } from "./fixture.ts";

const hashLabel = "rollouts-pod-template-hash";
const labelsOf = (revision: number) => ({ app: `rollout-${revision}`, team: "shop", [hashLabel]: `h${revision}` });

function forward(weights: Record<string, number>) {
  const TargetGroups = Object.entries(weights).map(([ServiceName, Weight]) => ({
    ServiceName,
    ServicePort: "80",
    Weight,
  }));
  return JSON.stringify({ Type: "forward", ForwardConfig: { TargetGroups } });
}

export async function startRollout({ world, checked }: Traffic, space: Space, stable: string, canary: string) {
  const { elb } = someoneElse(world);

  async function scaleUp(revision: number) {
    const labels = labelsOf(revision);
    const template = podTemplate(labels, revision);
    const spec = { replicas: 2, selector: { matchLabels: labels }, template };
    await space.apply({ apiVersion: "apps/v1", kind: "ReplicaSet", metadata: { name: `web-${revision}` }, spec });
    return space.readyPods(labels.app, 2);
  }

  /** From the status's host name to the load balancer, and on to its groups by their resource tags. */
  async function weightOf(service: string) {
    const hostname = await space.hostname("web");
    const { LoadBalancers } = await elb.describeLoadBalancers({});
    const { LoadBalancerArn } = only(LoadBalancers.filter(({ DNSName }) => DNSName === hostname));
    const { TargetGroups } = await elb.describeTargetGroups({ LoadBalancerArn });
    const { TagDescriptions } = await elb.describeTags({ ResourceArns: TargetGroups.map((one) => one.TargetGroupArn) });
    const tag = { Key: "ingress.k8s.aws/resource", Value: `${space.name}/web-${service}:80` };
    const tagged = TagDescriptions.filter(({ Tags }) =>
      Tags.some(({ Key, Value }) => Key === tag.Key && Value === tag.Value),
    );
    const { ListenerArn } = only((await elb.describeListeners({ LoadBalancerArn })).Listeners);
    const { Rules } = await elb.describeRules({ ListenerArn });
    const tuples = Rules.flatMap(({ Actions }) => Actions).flatMap((one) => one.ForwardConfig?.TargetGroups ?? []);
    return only(tuples.filter(({ TargetGroupArn }) => TargetGroupArn === only(tagged).ResourceArn)).Weight;
  }

  const hasTargets = (service: string, revision: number, counts: (state: string) => boolean) =>
    eventually(async () => {
      const bindings = (await space.list(targetGroupBindings)).map(({ spec }) => spec);
      const { targetGroupARN } = only(
        bindings.filter(({ serviceRef }) => serviceRef.name === service && serviceRef.port === 80),
      );
      const { TargetHealthDescriptions } = await elb.describeTargetHealth({ TargetGroupArn: targetGroupARN });
      const found = TargetHealthDescriptions.filter(({ TargetHealth }) => counts(TargetHealth.State));
      const addresses = (await space.readyPods(labelsOf(revision).app)).map(({ status }) => status.podIP);
      expect(found.map(({ Target }) => Target.Id)).toEqual(expect.arrayContaining(addresses));
    });

  for (const name of [stable, canary]) {
    const spec = { selector: { team: "shop", [hashLabel]: "h1" }, ports: [{ port: 80, targetPort: 8080 }] };
    await space.apply({ apiVersion: "v1", kind: "Service", metadata: { name }, spec });
  }
  const manifest = ingress(
    newApp(space.name),
    { "/": { name: "root", port: { name: "use-annotation" } } },
    checked.setting,
  );
  manifest.metadata.annotations[alb("actions.root")] = forward({ [canary]: 0, [stable]: 100 });
  await space.apply(manifest);
  await scaleUp(1);
  await checked.checker.converged(space.name);

  return {
    scaleUp,
    scaleDown: (revision: number) => space.patch(replicaSets, `web-${revision}`, { spec: { replicas: 0 } }),
    point: (service: string, revision: number) =>
      space.patch(services, service, { spec: { selector: { [hashLabel]: `h${revision}` } } }),
    async setWeights(weights: Record<string, number>) {
      await space.annotate(ingresses, "web", { [alb("actions.root")]: forward(weights) });
      for (const [service, weight] of Object.entries(weights)) {
        await eventually(async () => expect(await weightOf(service)).toBe(weight));
      }
    },
    /** Argo asks only that the addresses are registered in the group of the Service's binding. */
    verifyAddresses: (service: string, revision: number) => hasTargets(service, revision, () => true),
    serves: (service: string, revision: number) => hasTargets(service, revision, (state) => state === "healthy"),
  };
}
