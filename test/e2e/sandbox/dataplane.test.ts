import { ElasticLoadBalancingV2 } from "@aws-sdk/client-elastic-load-balancing-v2";
import { describe, expect, test } from "vitest";
import { getThrough } from "../../../sandbox/dataplane/client.ts";
import { startDataPlane } from "../../../sandbox/dataplane/index.ts";
import { pods, services } from "../../../src/api/resources.ts";
import { forThisFile } from "../../support/cluster.ts";
import { behaviourAnnotations, eventually, useWorld } from "../../support/world.ts";

const world = useWorld({ speed: 20, controller: { flags: ["--controllers=load-balancers", "--drift-interval=2m"] } });
const plane = forThisFile(() => startDataPlane(world));

/** The distinct answers to several requests: a pod's name, or a status. */
async function answers(hostname: string) {
  const replies = await Promise.all(Array.from({ length: 12 }, () => getThrough(plane.proxy, hostname, "shop.test")));
  return [...new Set(replies.map(({ status, body }) => (status === 200 ? body : status)))].sort();
}
const namesOf = (found) => found.map(({ metadata }) => metadata.name).sort();

describe.concurrent("real requests", () => {
  test("reach pods through node ports, and only nodes with a pod under externalTrafficPolicy: Local", async () => {
    const shop = await world.namespace();
    const serviceAnnotations = {
      "service.beta.kubernetes.io/aws-load-balancer-type": "external",
      "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type": "instance",
    };
    await shop.app("web", { serviceType: "LoadBalancer", serviceAnnotations });
    await shop.patch(services, "web", { spec: { externalTrafficPolicy: "Local" } });
    const [hostname, ready] = [await shop.hostname("web", services), await shop.readyPods("web")];
    await eventually(async () => expect(await answers(hostname)).toEqual(namesOf(ready)));
    const { targets, serving } = world.aws.elb.route({ loadBalancer: hostname, port: 80 }).targetGroups[0];
    expect([targets.length, serving.length]).toEqual([3, new Set(ready.map(({ spec }) => spec.nodeName)).size]);
  });

  test("reach a pod only once it has started, and no longer once it has stopped", async () => {
    const shop = await world.namespace();
    await shop.service("web");
    await shop.patch(services, "web", { spec: { publishNotReadyAddresses: true } });
    await shop.ingress("web");
    const hostname = await shop.hostname("web");
    const run = (name: string, seconds: string) => {
      const metadata = { name, labels: { app: "web" }, annotations: { [behaviourAnnotations.startSeconds]: seconds } };
      return shop.apply({ apiVersion: "v1", kind: "Pod", metadata, spec: { containers: [{ name, image: name }] } });
    };
    await run("quick", "30");
    await eventually(async () => expect(await answers(hostname)).toEqual(["quick"]));
    await run("slow", "1000000");
    await shop.delete(pods, "quick");
    const reply = () => getThrough(plane.proxy, hostname, "shop.test");
    await eventually(async () => expect((await reply()).body).toMatch(/^Nothing answers .* for pod slow/));
    expect((await shop.get(pods, "slow")).status.containerStatuses).toMatchObject([{ ready: false }]);
  });

  test("are served again after a drift check that, in real time, would be minutes away", async () => {
    const shop = await world.namespace();
    await shop.app("web");
    await shop.ingress("web");
    const [hostname, ready] = [await shop.hostname("web"), await shop.readyPods("web")];
    await eventually(async () => expect(await answers(hostname)).toEqual(namesOf(ready)));
    const { rule } = world.aws.elb.route({ loadBalancer: hostname, port: 80 });
    await new ElasticLoadBalancingV2(world.aws.clientConfig()).deleteRule({ RuleArn: rule.arn });
    await eventually(async () => expect(await answers(hostname)).toEqual(namesOf(ready)), 30_000);
  });
});
