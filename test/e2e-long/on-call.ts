// What a person on call sees of one problem, in every place at once.
import { expect } from "vitest";
import { addStandIn } from "../../sandbox/stand-in.ts";
import { policies } from "../support/chart.ts";
import { ballast } from "../support/command.ts";
import { eventually, type Space, type World } from "../support/world.ts";

/** A Deployment with the ServiceAccount that the world's controller runs as. */
export function addDeployment(world: World, flags: readonly string[]) {
  return addStandIn(world, "ballast", flags, { Statement: Object.values(policies).flatMap((one) => one.Statement) });
}

/** Runs a command, and gives its output with each run of white space as one space. */
export async function said(world: World, ...args: string[]): Promise<string> {
  const { stdout, stderr } = await ballast(world, args);
  return `${stdout} ${stderr}`.replace(/\s+/g, " ");
}

export function expectHealth(space: Space, resource, name: string, health: string | undefined) {
  return eventually(async () =>
    expect((await space.get(resource, name)).metadata.annotations?.["ballast/health"]).toBe(health),
  );
}

/** Takes the rules on a resource out of one of the chart's roles. The result puts them back. */
export async function revoke({ cluster }: World, role: string, resource: string) {
  const { rules } = JSON.parse(await cluster.kubectl(["get", role, "-nkube-system", "-ojson"]));
  const set = (rules) => cluster.kubectl(["patch", role, "-nkube-system", "-p", JSON.stringify({ rules })]);
  await set(rules.filter(({ resources }) => !resources.includes(resource)));
  return () => set(rules);
}
