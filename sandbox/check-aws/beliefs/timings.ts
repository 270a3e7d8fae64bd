// The figures of the realistic profile.
import { World } from "../../aws/world.ts";
import { accepted, firstAnswerTo } from "../account.ts";
import { atMost, type Belief, notTested } from "../belief.ts";
import { type Balancer, type Fixtures, forwardTo, respondWith } from "../fixtures.ts";

const believed = new World({ profile: "realistic" });
const ofAlb = believed.timingsOf("application");
const ofNlb = believed.timingsOf("network");
const { notFoundMs, readLagMs } = believed.timings;

const requestsAtOnce = 6;

type Answers = () => Promise<string[]>;

/** Several new connections at once, so as to meet every node. A failure is an empty answer. */
function clientOf({ setting }: Fixtures): (balancer: Balancer, port: number) => Answers {
  const get = setting.get ?? notTested("Run it inside the VPC, with --inside-vpc.");
  return ({ hostname }, port) =>
    () =>
      Promise.all(Array.from({ length: requestsAtOnce }, () => get(hostname, port).catch(() => "")));
}

/** Makes a change once all nodes say `old`, and gives the seconds after it at which one last did. */
async function secondsOfOld({ account }: Fixtures, answers: Answers, change: () => Promise<unknown>): Promise<number> {
  await account.until("the load balancer to answer", async () => (await answers()).every((one) => one === "old"));
  await account.call(change);
  const changedAt = account.now();
  let seenAt = changedAt;
  const waited = await account.secondsUntil(async () => {
    if ((await answers()).includes("old")) seenAt = account.now();
    return account.now() - seenAt > 60_000;
  });
  return Number.isFinite(waited) ? Math.round((seenAt - changedAt) / 1000) : waited;
}

/** A group for the NLB whose target is the ALB, which answers with this text. No instance is needed. */
async function groupSaying(fixtures: Fixtures, text: string): Promise<string> {
  const alb = await fixtures.alb();
  await alb.provisioningSeconds;
  const { port } = await fixtures.listen(alb, respondWith(text));
  const { arn } = await fixtures.targetGroup({ Protocol: "TCP", Port: port, TargetType: "alb" });
  await fixtures.register(arn, alb.arn);
  return arn;
}

export const timingBeliefs: readonly Belief[] = [
  {
    id: "not-found-after-create",
    claim: `Writes find a new target group within ${notFoundMs / 1000} s`,
    async test(fixtures) {
      const { account } = fixtures;
      const waits: number[] = [];
      while (waits.length < 5) {
        const { arn } = await fixtures.targetGroup();
        const write = (): Promise<unknown> => account.elb.addTags({ ResourceArns: [arn], Tags: account.tags });
        waits.push(await account.secondsUntil(async () => (await firstAnswerTo(write())) === accepted));
      }
      return atMost(Math.max(...waits), notFoundMs);
    },
  },
  {
    id: "read-lag",
    claim: `Reads show a write within ${readLagMs / 1000} s`,
    async test(fixtures) {
      const { account } = fixtures;
      const { arn: TargetGroupArn } = await fixtures.targetGroup();
      await account.call(() => account.elb.modifyTargetGroup({ TargetGroupArn, HealthCheckPath: "/new" }));
      const seconds = await account.secondsUntil(async () => {
        const { TargetGroups = [] } = await account.elb.describeTargetGroups({ TargetGroupArns: [TargetGroupArn] });
        return TargetGroups[0]?.HealthCheckPath === "/new";
      });
      return atMost(seconds, readLagMs);
    },
  },
  {
    id: "alb-provisioning",
    claim: `An ALB is active within ${ofAlb.loadBalancerProvisionMs / 1000} s`,
    test: async ({ alb }) => atMost(await (await alb()).provisioningSeconds, ofAlb.loadBalancerProvisionMs),
  },
  {
    id: "nlb-provisioning",
    claim: `An NLB is active within ${ofNlb.loadBalancerProvisionMs / 1000} s`,
    test: async ({ nlb }) => atMost(await (await nlb()).provisioningSeconds, ofNlb.loadBalancerProvisionMs),
  },
  {
    id: "nlb-registration",
    claim: `An NLB's target is healthy within ${ofNlb.targetInitialMs / 1000} s`,
    async test(fixtures) {
      const nlb = await fixtures.nlb();
      await nlb.provisioningSeconds;
      const group = await groupSaying(fixtures, "healthy");
      await fixtures.listen(nlb, forwardTo(group));
      const isHealthy = async (): Promise<boolean> => (await fixtures.stateIn(group)) === "healthy";
      return atMost(await fixtures.account.secondsUntil(isHealthy), ofNlb.targetInitialMs);
    },
  },
  {
    id: "alb-rule-propagation",
    claim: `An ALB stops using an old action within ${ofAlb.rulePropagationMs / 1000} s`,
    async test(fixtures) {
      const [client, alb] = [clientOf(fixtures), await fixtures.alb()];
      const { arn: ListenerArn, port } = await fixtures.listen(alb, respondWith("old"));
      const change = (): Promise<unknown> =>
        fixtures.account.elb.modifyListener({ ListenerArn, DefaultActions: respondWith("new") });
      return atMost(await secondsOfOld(fixtures, client(alb, port), change), ofAlb.rulePropagationMs);
    },
  },
  {
    id: "nlb-listener-propagation",
    claim: `An NLB stops using an old target group within ${ofNlb.rulePropagationMs / 1000} s`,
    async test(fixtures) {
      const [client, nlb] = [clientOf(fixtures), await fixtures.nlb()];
      const { arn: ListenerArn, port } = await fixtures.listen(nlb, forwardTo(await groupSaying(fixtures, "old")));
      const DefaultActions = forwardTo(await groupSaying(fixtures, "new"));
      const change = (): Promise<unknown> => fixtures.account.elb.modifyListener({ ListenerArn, DefaultActions });
      return atMost(await secondsOfOld(fixtures, client(nlb, port), change), ofNlb.rulePropagationMs);
    },
  },
  {
    id: "nlb-deregistration",
    claim: `An NLB stops using a deregistered target within ${ofNlb.deregistrationPropagationMs / 1000} s`,
    async test(fixtures) {
      const [client, nlb, alb] = [clientOf(fixtures), await fixtures.nlb(), await fixtures.alb()];
      const TargetGroupArn = await groupSaying(fixtures, "old");
      const { port } = await fixtures.listen(nlb, forwardTo(TargetGroupArn));
      const change = (): Promise<unknown> =>
        fixtures.account.elb.deregisterTargets({ TargetGroupArn, Targets: [{ Id: alb.arn }] });
      return atMost(await secondsOfOld(fixtures, client(nlb, port), change), ofNlb.deregistrationPropagationMs);
    },
  },
  {
    id: "write-bucket",
    claim: "Tags and modifications share a bucket of about 20",
    async test(fixtures) {
      const { account } = fixtures;
      const { arn } = await fixtures.targetGroup();
      // By then the group is known everywhere, and the bucket is full.
      await account.pause(notFoundMs);
      const write = (_: unknown, index: number): Promise<unknown> =>
        index % 2 === 0
          ? account.elb.addTags({ ResourceArns: [arn], Tags: account.tags })
          : account.elb.modifyTargetGroup({ TargetGroupArn: arn, HealthCheckPath: "/" });
      const start = account.now();
      const answers = await Promise.all(Array.from({ length: 40 }, write).map(firstAnswerTo));
      const refilled = (3 * (account.now() - start)) / 1000;
      const passed = answers.filter((answer) => answer === accepted).length;
      if (20 + refilled >= answers.length) notTested("The calls took too long to empty the bucket.");
      return { holds: passed >= 18 && passed <= 21 + refilled, seen: `${passed} of 40 at once were accepted` };
    },
  },
];
