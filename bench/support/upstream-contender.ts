import { Teardown } from "../../sandbox/host/teardown.ts";
import { drainSeconds } from "../../sandbox/oracle/sequence/app.ts";
import * as contenders from "../../sandbox/oracle/sequence/contender.ts";
import type { BenchContext } from "./benchmark.ts";
import { startUpstreamCa } from "./upstream-ca.ts";
import { startUpstreamLbc } from "./upstream-lbc.ts";

/** Ballast's half stands in for a program that was not given. Pods get the hand-tuned sleep that upstream advises. */
export function upstream({ peers: { lbc, ca }, signal }: BenchContext): contenders.Contender {
  return {
    handTunedSleepSeconds: lbc ? drainSeconds + 15 : undefined,
    closesHttpForLogin: lbc !== undefined,
    async start(sandbox, slowness) {
      let teardown = new Teardown();
      const startHalf = async (flags: readonly string[]): Promise<void> => {
        teardown.add((await contenders.startBallast(sandbox, flags)).stop);
      };
      const start = async (): Promise<void> => {
        if (ca) teardown.add((await startUpstreamCa(sandbox, ca, contenders.autoscalerFlags, signal)).stop);
        else await startHalf(["--controllers=autoscaler", ...contenders.ballastAutoscalerFlags]);
        if (!lbc) return startHalf(["--controllers=load-balancers", ...contenders.ballastBalancerFlags(slowness)]);
        const running = await startUpstreamLbc(sandbox, lbc, { flags: contenders.balancerFlags, signal });
        teardown.add(running.stop);
        teardown.add(() => running.process.kill());
      };
      const stop = (): Promise<void> => teardown.run();
      const restart = async (): Promise<void> => {
        await stop();
        teardown = new Teardown();
        await start();
      };
      await start().catch((error: unknown) => stop().then(() => Promise.reject(error)));
      return { stop, restart };
    },
  };
}
