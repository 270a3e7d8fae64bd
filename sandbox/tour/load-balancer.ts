import { deployments, ingresses, pods } from "../../src/api/resources.ts";
import type { Pod } from "../../src/api/wire.ts";
import { UserError } from "../../src/common/errors.ts";
import { countOf } from "../../src/common/text.ts";
import type { Destination, Target } from "../aws/index.ts";
import { getThrough } from "../dataplane/client.ts";
import { hasCondition } from "../kubelets/pod-status.ts";
import { applyExample, type Guide } from "./guide.ts";

const namespace = "shop";
const host = "shop.example.com";
const replicas = 2;
const nextImage = "nginx:1.28";

/** Gives the ALB's hostname. */
export async function tourLoadBalancer(guide: Guide, proxy: string): Promise<string> {
  const hostname = await createLoadBalancer(guide);
  const curl = `curl -x "$SANDBOX_PROXY" -H 'Host: ${host}' "http://$ALB_HOSTNAME/"`;
  guide.screen.chapter("A request reaches a pod", curl);
  const { status, body } = await getThrough(proxy, hostname, host);
  if (status !== 200) throw new UserError(`The ALB answered ${status}: ${body} Run with --dir to keep the logs.`);
  guide.screen.line(`  ${body}`);
  await rollOut(guide, hostname, proxy);
  return hostname;
}

async function createLoadBalancer(guide: Guide): Promise<string> {
  const { sandbox, screen } = guide;
  screen.chapter("An Ingress becomes an ALB", "kubectl apply -f examples/storefront.yaml");
  await applyExample(sandbox, "storefront.yaml");
  const hostname = await guide.until("the Ingress to get an address", async () => {
    const ingress = await sandbox.kube.get(ingresses, { namespace, name: "storefront" });
    return ingress?.status?.loadBalancer?.ingress?.[0]?.hostname;
  });
  await guide.until("healthy targets", async () => servesExactly(guide, hostname, await webPods(guide)));
  screen.done(`http://${hostname}`);
  showRules(guide, hostname);
  return hostname;
}

async function rollOut(guide: Guide, hostname: string, proxy: string): Promise<void> {
  const { sandbox, screen } = guide;
  screen.chapter("A rolling update waits for the ALB", `kubectl -n shop set image deployment/web web=${nextImage}`);
  let fewest = replicas;
  const count = (): void => {
    const serving = targetsOf(guide, hostname).filter(
      ({ id, state }) => state === "healthy" && sandbox.kubelets.answers(id),
    );
    fewest = Math.min(fewest, serving.length);
  };
  const unsubscribe = sandbox.aws.onCall(count);
  const patch = { spec: { template: { spec: { containers: [{ name: "web", image: nextImage }] } } } };
  await sandbox.kube.patch(deployments, { namespace, name: "web" }, patch, { type: "strategic" });
  const statuses: number[] = [];
  await guide.until("the rolling update", async () => {
    statuses.push((await getThrough(proxy, hostname, host)).status);
    count();
    const found = await webPods(guide);
    const isRolled = found.every((pod) => pod.spec?.containers[0]?.image === nextImage);
    // Requests fail, if at all, while the ALB still uses the old pods.
    const usesOld = destinationsOf(guide, hostname).some(({ deregistered }) => deregistered.length > 0);
    return isRolled && !usesOld && servesExactly(guide, hostname, found);
  });
  unsubscribe();
  screen.done(`The pods were replaced, with never fewer than ${countOf(fewest, "healthy target")}`);
  const failed = statuses.filter((status) => status !== 200).length;
  const tally = `${failed} of ${countOf(statuses.length, "request")} failed meanwhile`;
  if (failed === 0) screen.done(tally);
  else screen.line(`  ${screen.paint("red", "✗")} ${tally}`);
}

/** Without those that are terminating. */
async function webPods({ sandbox }: Guide): Promise<Pod[]> {
  const all = await sandbox.kube.list(pods, { namespace, labelSelector: "app=web" });
  return all.filter(({ metadata }) => !metadata.deletionTimestamp);
}

function destinationsOf({ sandbox }: Guide, hostname: string): readonly Destination[] {
  return sandbox.aws.elb.route({ loadBalancer: hostname, port: 80, host })?.targetGroups ?? [];
}

/** The targets to which the ALB would send a request for the shop. */
function targetsOf(guide: Guide, hostname: string): Target[] {
  return destinationsOf(guide, hostname).flatMap(({ targets }) => targets);
}

function servesExactly(guide: Guide, hostname: string, found: readonly Pod[]): boolean {
  const healthy = targetsOf(guide, hostname).filter(({ state }) => state === "healthy");
  const isServed = (pod: Pod): boolean =>
    hasCondition(pod, "Ready") && healthy.some(({ id }) => id === pod.status?.podIP);
  return found.length === replicas && healthy.length === replicas && found.every(isServed);
}

function showRules(guide: Guide, hostname: string): void {
  const { screen, sandbox } = guide;
  const route = sandbox.aws.elb.route({ loadBalancer: hostname, port: 80, host });
  if (!route?.rule) return;
  const conditions = route.rule.conditions.flatMap(
    (condition) => condition.HostHeaderConfig?.Values ?? condition.PathPatternConfig?.Values ?? [],
  );
  const targets = targetsOf(guide, hostname).map(
    ({ id, port, state }) => `${id}:${port} ${screen.paint("green", state)}`,
  );
  screen.line(`    ${route.listener.protocol}:${route.listener.port} ${conditions.join(" ")} → ${targets.join(", ")}`);
}
