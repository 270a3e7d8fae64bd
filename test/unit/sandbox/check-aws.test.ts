import { describe, expect, test } from "vitest";
import { simulatedTarget } from "../../../sandbox/check-aws/rehearsals.ts";
import { beliefs, run } from "../../../sandbox/check-aws/run.ts";
import { Teardown } from "../../../sandbox/host/teardown.ts";

const runId = "0123abcd";

/** A simulated account that holds somebody's resources too, one of them named as the run's are. */
async function account(onTestFinished, timings = {}) {
  const teardown = new Teardown();
  onTestFinished(() => teardown.run());
  const { aws, ...target } = await simulatedTarget(teardown, { profile: "fast", speed: 200, timings });
  const { vpcId: VpcId } = aws.ec2.subnet(target.subnetIds[0]);
  aws.elb.addTargetGroup({ Name: `ballast-check-${runId}-theirs`, VpcId, Protocol: "HTTP", Port: 80 });
  const contents = () => ({
    named: [
      aws.elb.loadBalancers,
      aws.elb.targetGroups,
      aws.ec2.securityGroups,
      aws.autoScaling.launchCatalog.state.templates,
    ].map((all) => [...all.keys()]),
    groups: [...aws.autoScaling.groups.values()].map(({ name, desired }) => [name, desired]),
    instances: [...aws.ec2.instances.values()].filter(({ state }) => state !== "terminated").map(({ id }) => id),
  });
  const check = async (ids: string[], more = {}) => {
    const statuses: Record<string, string> = {};
    const onResult = ({ belief, status }) => Object.assign(statuses, { [belief.id]: status });
    const left = await run({
      ...target,
      runId,
      beliefs: beliefs.filter(({ id }) => ids.includes(id)),
      onResult,
      ...more,
    });
    return { statuses, left };
  };
  return { aws, check, contents, before: contents() };
}

describe.concurrent("the check of an account", () => {
  const ids = ["launch-in-managed-group", "launch-raises-desired", "forward-defaults"];

  test("confirms what holds, tags all that it makes, and leaves the account as it was", async ({ onTestFinished }) => {
    const { aws, check, contents, before } = await account(onTestFinished);
    expect(await check(ids)).toEqual({ statuses: Object.fromEntries(ids.map((id) => [id, "confirmed"])), left: [] });
    expect(contents()).toEqual(before);
    const untagged = aws
      .writes()
      .filter(
        ({ operation, input }) =>
          /^Create/.test(operation) && !JSON.stringify(input).includes(`"ballast/check-aws","Value":"${runId}"`),
      );
    expect(untagged).toEqual([]);
  });

  test("tells a refuted belief from one that it could not test", async ({ onTestFinished }) => {
    const { aws, check } = await account(onTestFinished, { rulePropagationMs: 200_000 });
    Object.assign(aws.autoScaling.assumptions, { launchWorksOnManagedGroups: false, launchRaisesDesired: false });
    aws.faults.inject({ operation: "CreateRule", effect: "deny" });
    const { statuses } = await check([...ids.slice(0, 2), "redirect-loop", "alb-rule-propagation"]);
    expect(statuses).toEqual({
      "alb-rule-propagation": "refuted",
      "launch-in-managed-group": "refuted",
      "launch-raises-desired": "refuted",
      "redirect-loop": "failed",
    });
  });

  test.for(["LaunchInstances", "CreateAutoScalingGroup", "CreateLoadBalancer"])(
    "cleans up when interrupted during %s",
    async (operation, { onTestFinished }) => {
      const { aws, check, contents, before } = await account(onTestFinished);
      const interruption = new AbortController();
      aws.faults.inject({ operation, effect: { before: () => interruption.abort() } });
      const { statuses, left } = await check(ids, { signal: interruption.signal });
      expect([Object.keys(statuses).length < ids.length, left, contents()]).toEqual([true, [], before]);
    },
  );

  test("names what it cannot delete, and a later clean-up finds that", async ({ onTestFinished }) => {
    const { aws, check, contents, before } = await account(onTestFinished);
    aws.faults.inject({ operation: "DeleteTargetGroup", effect: "deny" });
    expect((await check(["read-lag"])).left).toEqual([
      expect.stringMatching(/^target group ballast-check-.*not authorized/),
    ]);
    aws.faults.clear();
    expect([(await check([])).left, contents()]).toEqual([[], before]);
  });

  test("changes nothing in another account than the one named", async ({ onTestFinished }) => {
    const { aws, check } = await account(onTestFinished);
    await expect(check(ids, { accountId: "999999999999" })).rejects.toThrow("are for account 111122223333");
    expect(aws.calls.map(({ operation }) => operation)).toEqual(["GetCallerIdentity"]);
  });
});
