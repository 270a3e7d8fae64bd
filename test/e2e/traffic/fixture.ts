import { expect } from "vitest";
import { describeLoss, TrafficChecker } from "../../../sandbox/checker/index.ts";
import { type App, newApp } from "../../../sandbox/checker/sequence/app.ts";
import { Apps, prepareAccount } from "../../../sandbox/checker/sequence/apps.ts";
import { forThisFile } from "../../support/cluster.ts";
import { Space, useWorld } from "../../support/world.ts";
import { balancerFlags, optedIn, quickTimings } from "./quick.ts";

/** A world under the checker. A deleted pod answers for 12 s, which is the controller's time to deregister it. */
export function useTraffic(flags: string[]) {
  const world = useWorld({
    controller: { flags: [...balancerFlags, "--enable-leader-election=false", "--replacement-overlap=4s", ...flags] },
    aws: { timings: quickTimings },
    kubelets: { timeScale: 0.2 },
  });
  const checked = forThisFile(async () => {
    const checker = new TrafficChecker(world);
    const setting = { ...prepareAccount(world), ...optedIn };
    const apps = new Apps(world, checker, setting, { timeoutMs: 90_000 });
    return { checker, setting, apps, stop: async () => checker.stop() };
  });

  /** An app that is being served. */
  async function app(name: string, first: Partial<App> = {}) {
    let state = newApp(name, first);
    await checked.apps.roll(state);
    const next = (changes: Partial<App>) => {
      state = { ...state, ...changes };
      return state;
    };
    return {
      space: new Space(world.kube, name),
      roll: (changes: Partial<App> = {}) => checked.apps.roll(next(changes)),
      apply: (changes: Partial<App>) => checked.apps.apply(next(changes)),
    };
  }

  async function nothingLost(...namespaces: string[]) {
    for (const name of namespaces) expect((await checked.checker.losses(name)).map(describeLoss)).toEqual([]);
  }

  return { world, checked, app, nothingLost };
}

export type Traffic = ReturnType<typeof useTraffic>;
