// Takes the Lease from a leader in mid-plan, and leaves the rest to a standby.
import { expect } from "vitest";
import type { Controller } from "../../sandbox/controller.ts";
import { eventually } from "../support/world.ts";
import type { Injection } from "./injection.ts";
import type { Rig } from "./rig.ts";

/** Waits until the replica has said so of each of its Leases, after this call. */
function says({ logs }: Controller, start: string, leases: number): () => Promise<void> {
  const from = logs.length;
  const hasSaid = () => logs.slice(from).filter(({ msg }) => msg.startsWith(start)).length >= leases;
  return () => eventually(() => expect(hasSaid(), `a replica has logged "${start}"`).toBe(true));
}

export async function injectLeaderFault(
  rig: Rig,
  fault: "handover" | "frozen-leader",
  afterWrite: (action: () => Promise<unknown>) => Injection,
): Promise<Injection> {
  const { world, electedFlags: flags } = rig;
  const leader = world.controller;
  const standby = await world.newController({ flags, env: { AWS_ACCESS_KEY_ID: "standby" } });
  const leases = flags.findLast((flag) => flag.startsWith("--controllers="))?.split(",").length ?? 2;
  const [leads, hasStopped] = [says(leader, "Leading", leases), says(leader, "Stopped leading", leases)];
  const takesOver = says(standby, "Leading", leases);
  await leader.stop();
  rig.launch(flags);
  await leads();
  await standby.start();

  let writesSinceThaw = (): unknown[] => [];
  let thawing: Promise<unknown> | undefined;
  async function thaw() {
    await takesOver();
    const [mark, kubeWrites] = [world.mark(), rig.kubeWrites().length];
    writesSinceThaw = () => [...mark.writes().map(({ operation }) => operation), ...rig.kubeWrites().slice(kubeWrites)];
    leader.process.signal("SIGCONT");
    await hasStopped();
  }
  const trigger = afterWrite(async () => {
    leader.process.signal(fault === "handover" ? "SIGTERM" : "SIGSTOP");
    thawing = fault === "handover" ? takesOver() : thaw();
    thawing.catch(() => {});
  });
  return {
    async finish() {
      const hasStruck = await trigger.finish();
      await thawing;
      await leader.stop();
      await standby.stop();
      expect(writesSinceThaw(), "writes of a leader that had lost its Lease").toEqual([]);
      await rig.crash();
      return hasStruck;
    },
  };
}
