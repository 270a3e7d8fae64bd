// Translation, diff and writes against the simulated AWS, with no cluster. Bindings are plain data, and targets count as healthy.
import { Registry } from "prom-client";
import { type SimulatedAws, startSimulatedAws } from "../../../sandbox/aws/index.ts";
import { createNetwork } from "../../../sandbox/network.ts";
import { connectAws } from "../../../src/aws/connect.ts";
import { FactStore } from "../../../src/balancing/cloud/facts.ts";
import { Inventory } from "../../../src/balancing/cloud/inventory.ts";
import { resolving } from "../../../src/balancing/cloud/lookups.ts";
import { probesOf } from "../../../src/balancing/cloud/probes.ts";
import { readEssentials, readWanted } from "../../../src/balancing/cloud/read-details.ts";
import { readStack } from "../../../src/balancing/cloud/read-stack.ts";
import { type AwsOperation, send } from "../../../src/balancing/cloud/writes.ts";
import { type Owned, ownedBy, ownedByEither } from "../../../src/balancing/diff/owned.ts";
import type { Scene } from "../../../src/balancing/diff/scene.ts";
import { isBindingStep, type LiveBinding, type Step, type Write } from "../../../src/balancing/diff/step.ts";
import type { ServiceObject } from "../../../src/balancing/model/objects.ts";
import type { StackId } from "../../../src/balancing/model/stack-id.ts";
import * as sources from "../../../src/balancing/sources/index.ts";
import { converge, forecast, startRun } from "../../../src/balancing/stacks/converge.ts";
import { systemClock } from "../../../src/common/clock.ts";
import { messageOf } from "../../../src/common/errors.ts";
import { settingsWith, viewOf, wantedOf } from "../../support/sources.ts";

export type Objects = readonly sources.IngressObject[] | ServiceObject;

class Crash extends Error {}

export async function startRig() {
  const timings = { loadBalancerProvisionMs: 0, interfaceLingerMs: 0, targetDrainMs: 0, capacityReservationMs: 0 };
  const simulated: SimulatedAws = await startSimulatedAws({ timings });
  const network = createNetwork(simulated.ec2, "demo", true);
  const vpcId = network.vpc.id;
  const { credentials, region, endpoint } = simulated.clientConfig("ballast");
  const services = ["EC2", "Elastic Load Balancing v2", "ACM", "WAFV2", "Shield"];
  const aws = await connectAws({
    clock: systemClock,
    metrics: new Registry(),
    region,
    credentials,
    endpoints: Object.fromEntries(services.map((service) => [service, endpoint])),
    rateLimits: services.map((service) => ({ service, operations: /./, perSecond: 1e6, burst: 1e6 })),
  });
  const backendGroupId = simulated.ec2.addSecurityGroup({ vpcId, name: "backend" }).id;
  const settings = settingsWith({ "replacement-overlap": "0s", "min-target-group-drain-time": "0s" });
  const facts = new FactStore({ aws: aws.reads, vpcId, needsAuthorities: false });
  const writers = aws.writers(() => true);
  let bindings: readonly LiveBinding[] = [];
  let owned: Owned = { tags: [], attributes: [] };

  /** Reads everything afresh, as after a restart. */
  async function look(stack: StackId, objects: Objects): Promise<Scene> {
    const inventory = new Inventory({ cluster: "demo", vpcId }, systemClock);
    const reading = { aws: aws.reads, inventory, cluster: "demo", vpcId, readsListenerTags: true };
    const read = await readEssentials(aws.reads, stack, await readStack(reading, stack));
    const secret = (_namespace: string, name: string) => ({ clientID: "client", clientSecret: `secret of ${name}` });
    const known = { ...facts.view(() => ({ values: 0, failures: 0 })), secret };
    const input = { facts: known, live: read, lastGood: {}, refused: new Set<string>() };
    const translation = await resolving(() =>
      "kind" in objects
        ? sources.translateService(stack, objects, viewOf({ services: [objects] }), settings, input)
        : sources.translateIngresses(stack, objects, viewOf(), settings, input),
    );
    const wanted = wantedOf(translation);
    if (translation.sound.size < translation.members.length) wantedOf({ ...translation, wanted: undefined });
    owned = ownedByEither(owned, ownedBy(wanted));
    const { live, failures } = await readWanted(aws.reads, read, wanted, owned);
    if (failures[0]) throw failures[0];
    return {
      wanted,
      live: { ...live, bindings: bindings.filter(({ isDeleting }) => !isDeleting), secretDigests: {} },
      members: [],
      settings,
      vpcId,
      backendGroupId,
      owned,
      consent: { downtime: false, keepForeignListeners: false, liftProtection: false },
      retained: new Set(),
      formerGroups: [],
      atQuota: false,
      skipWarmUp: false,
      probes: { ...probesOf(aws.reads), targets: () => ({ healthy: 1, draining: 0 }) },
      elapsedMs: () => 0,
    };
  }

  /**
   * Passes until one has nothing to do. `crashAfter` ends the first after that many steps, the last one's answer lost.
   * With `startsCold`, a group is healthy only from the pass after the one that made it. `once` makes one pass.
   */
  async function apply(
    stack: StackId,
    objects: Objects,
    { crashAfter = Number.POSITIVE_INFINITY, startsCold = false, once = false } = {},
  ) {
    const passes: Step[][] = [];
    let left = crashAfter;
    const perform = async (step: Step) => {
      if (left <= 0) throw new Crash();
      const made = isBindingStep(step)
        ? { id: "" }
        : await send(step.write as Write<AwsOperation>, { aws: writers, vpcId, mayWeigh: true });
      if (--left <= 0) throw new Crash();
      return made;
    };
    while (passes.length < 6) {
      const scene = await look(stack, objects);
      const run = startRun(scene.live);
      const isWarm = (arn: string) => !startsCold || scene.live.targetGroups.some((group) => group.arn === arn);
      const probes = { ...scene.probes, targets: (arn: string) => ({ healthy: Number(isWarm(arn)), draining: 0 }) };
      await converge({ ...scene, probes }, perform, run);
      bindings = run.live.bindings;
      const failures = [...run.failures, ...(run.stoppedBy ? [run.stoppedBy] : [])];
      const fault = failures.find(({ error }) => !(error instanceof Crash));
      if (fault) throw new Error(messageOf(fault.error));
      left = Number.POSITIVE_INFINITY;
      if (run.done.length + failures.length + run.waits.length === 0) {
        owned = ownedBy(scene.wanted);
        return { scene, passes };
      }
      passes.push(run.done);
      if (once) return { scene, passes };
    }
    throw new Error(
      `The stack does not settle: ${JSON.stringify(passes.at(-1)?.map(({ resource, differences }) => [resource, differences]))}`,
    );
  }

  return {
    aws: simulated,
    network,
    reads: aws.reads,
    writers,
    look,
    apply,
    plan: async (stack: StackId, objects: Objects) => forecast(await look(stack, objects)),
    async stop() {
      aws.close();
      await simulated.close();
    },
  };
}

export type Rig = Awaited<ReturnType<typeof startRig>>;
