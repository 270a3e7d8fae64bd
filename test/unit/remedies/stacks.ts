// One controller that keeps running on the in-memory rig, so that a remedy which needs a restart fails.
import { expect, onTestFinished } from "vitest";
import { parseStackKey } from "../../../src/balancing/model/stack-id.ts";
import { problemMessage, severityOf } from "../../../src/changes/problem.ts";
import { type RemedyCase, remedy } from "../../support/remedies/index.ts";
import { balancedService, type IngressOptions, ingress, type ServiceOptions } from "../../support/sources.ts";
import { startRig } from "../balancing/rig.ts";

/** Half the default `--drift-interval`. */
const roundMs = 150_000;
const mostRounds = 12;

export async function startStacks() {
  const rig = await startRig();
  onTestFinished(() => rig.stop());
  let process = rig.start();
  let [problems, waits, rounds] = [[], [], 0];

  /** Reconciles every stack. Every second round is a drift check. */
  async function round() {
    const { reader } = process;
    await reader.records.ready();
    const checksDrift = ++rounds % 2 === 0;
    if (checksDrift) {
      await reader.inventory.refresh(rig.reads);
      reader.certificates.doubt();
      reader.facts.clear();
      reader.backendGroup.forget();
    }
    const version = rig.cluster.version;
    const results = [];
    for (const key of await reader.stackKeys(rig.reads)) {
      if (checksDrift) reader.states.update(key, { isReadDue: true });
      results.push(await process.reconcile(parseStackKey(key)));
    }
    [problems, waits] = [results.flatMap((one) => one.problems), results.flatMap((one) => one.waits)];
    await rig.clock.advance(roundMs);
    return version === rig.cluster.version && results.every(({ steps, againInMs }) => !steps.length && !againInMs);
  }

  const objectOf = (kind: string, name: string) => rig.cluster.get(kind, { namespace: "shop", name });
  const addressOf = (name: string) =>
    (objectOf("Ingress", name) ?? objectOf("Service", name))?.status?.loadBalancer?.ingress?.[0]?.hostname;
  let wasShown = false;

  return {
    ...rig,
    objectOf,
    addressOf,
    round,
    /** A `printed` for an Event that is no active problem: one that two more drift checks raise. */
    async announced(code: string) {
      for (let count = 0; count < 4; count++) await round();
      return process.events.splice(0).find(({ reason }) => reason === code)?.message;
    },
    restart(flags = {}, clusterName = "demo", options = {}) {
      process = rig.start({ flags, clusterName, ...options });
    },
    process: () => process,
    /** Creates or replaces an Ingress with `ip` targets. */
    site: (annotations = {}, { name = "site", ...options }: IngressOptions & { name?: string } = {}) =>
      rig.put(ingress(name, { ...options, annotations: { "target-type": "ip", ...annotations } })),
    /** The same for the Service `edge`. */
    edge: (annotations = {}, options: ServiceOptions = {}) =>
      rig.put(
        balancedService("edge", {
          ...options,
          annotations: { "nlb-target-type": "ip", scheme: "internal", ...annotations },
        }),
      ),
    remove(name = "site") {
      const object = objectOf("Ingress", name) ?? objectOf("Service", name);
      rig.cluster.put({ ...object, metadata: { ...object.metadata, deletionTimestamp: "2030-01-01T00:00:00Z" } });
    },
    async settle() {
      for (let count = 0; count < mostRounds; count++) if (await round()) return;
      expect.fail(`The stacks do not settle: ${JSON.stringify([problems, waits])}`);
    },
    /** The ID of a security group of the user's, which admits clients. */
    ownGroup(name: string) {
      const group = rig.aws.ec2.addSecurityGroup({ vpcId: rig.network.vpc.id, name });
      group.ingress.push({ protocol: "tcp", fromPort: 80, toPort: 80, peer: "10.0.0.0/8" });
      return group.id;
    },
    balancers: () => [...rig.aws.elb.loadBalancers.values()],
    /** The backend that a request to the object's address meets, as in `site-web:80`, or its status code. */
    answer(name = "site", request = {}) {
      const loadBalancer = addressOf(name) ?? expect.fail(`${name} has no address.`);
      const route = rig.aws.elb.route({ loadBalancer, port: 80, host: `${name}.example.com`, ...request });
      const { tags } = route?.targetGroups.find(({ weight }) => weight > 0)?.group ?? {};
      const backend = (tags?.["ingress.k8s.aws/resource"] ?? tags?.["service.k8s.aws/resource"])?.replace("shop/", "");
      return backend ?? (route?.action?.FixedResponseConfig ?? route?.action?.RedirectConfig)?.StatusCode;
    },
    /** Lets time pass until the code appears or goes. A wait that is no problem yet shows only in `explain` and `doctor`. */
    async printed(code: string, isWait = false) {
      for (let count = 0; ; count++) {
        await round();
        const found = (isWait ? waits : problems).filter((one) => one.code === code);
        if (found.length > 0 === wasShown && count < mostRounds) continue;
        wasShown = found.length > 0;
        return found.map((one) => problemMessage(one, rig.aws.region)).join("\n") || undefined;
      }
    },
    failures: () => problems.filter((one) => severityOf(one) !== "Warning"),
  };
}

export type Stacks = Awaited<ReturnType<typeof startStacks>>;
type StackCase = Pick<RemedyCase, "says" | "follow"> & Partial<RemedyCase> & { isWait?: boolean };

/** Afterwards no other failure may remain. Unless the case has its own `works`, the Ingress `site` must be served. */
export function stackRemedy(code: string, title: string, cause: (stacks: Stacks) => StackCase | Promise<StackCase>) {
  remedy(code, title, async () => {
    const stacks = await startStacks();
    const { isWait, works = () => expect(stacks.answer()).toBe("site-web:80"), ...rest } = await cause(stacks);
    return {
      printed: () => stacks.printed(code, isWait),
      ...rest,
      async works() {
        await stacks.settle();
        expect(stacks.failures()).toEqual([]);
        await works();
      },
    };
  });
}
