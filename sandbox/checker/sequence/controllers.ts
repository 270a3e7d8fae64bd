// The controllers that a sequence is played against.
import { leases } from "../../../src/api/resources.ts";
import type { Controller } from "../../controller.ts";
import { waitFor } from "../../host/wait.ts";
import type { Sandbox } from "../../index.ts";
import type { Precautions } from "./app.ts";
import { groupTag } from "./nodes.ts";

export interface Running {
  /** Kills the leader wherever it is. The result lets another take over, and waits until it has. */
  crash(): Promise<() => Promise<void>>;
  stop(): Promise<void>;
}

export interface ControllerSetup {
  readonly precautions?: Precautions;
  start(sandbox: Sandbox): Promise<Running>;
}

export const discoveryFlag = `--node-group-auto-discovery=asg:tag=${groupTag}`;

const leaseNames = ["aws-load-balancer-controller-leader", "cluster-autoscaler"];

async function holderOf({ kube }: Sandbox, name: string): Promise<string | undefined> {
  return (await kube.get(leases, { namespace: "kube-system", name }))?.spec?.holderIdentity || undefined;
}

async function leaderOf(sandbox: Sandbox, replicas: readonly Controller[], name: string): Promise<Controller> {
  return waitFor(`a holder of the Lease ${name}`, async () => {
    const holder = await holderOf(sandbox, name);
    return replicas.find(({ logs }) => holder && logs.findLast(({ msg }) => msg.includes(holder)));
  });
}

/** Two replicas behind Leases, as the chart runs them. */
export function ballast(flags: readonly string[] = [], precautions?: Precautions): ControllerSetup {
  return {
    precautions,
    async start(sandbox) {
      const options = { flags: [discoveryFlag, ...flags] };
      const replicas = [await sandbox.newController(options), await sandbox.newController(options)];
      for (const replica of replicas) await replica.start();
      const leaders = (): Promise<Controller[]> =>
        Promise.all(leaseNames.map((name) => leaderOf(sandbox, replicas, name)));
      return {
        stop: async () => void (await Promise.all(replicas.map((replica) => replica.kill()))),
        async crash() {
          const before = await leaders();
          const [victim] = before;
          await victim?.kill();
          return async () => {
            // Leases run in real time, so their expiry is brought forward to match the sandbox's clock.
            for (const name of leaseNames.filter((_, index) => before[index] === victim)) {
              await sandbox.kube.patch(leases, { namespace: "kube-system", name }, { spec: { holderIdentity: "" } });
            }
            await Promise.all([leaders(), victim?.start()]);
          };
        },
      };
    },
  };
}
