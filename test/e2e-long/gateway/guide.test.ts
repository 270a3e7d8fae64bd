// Follows docs/load-balancing/gateway.md, in a cluster like that of `ballast sandbox --empty`.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startDataPlane } from "../../../sandbox/dataplane/index.ts";
import { publishDataPlane } from "../../../sandbox/folder.ts";
import { addStandIn } from "../../../sandbox/stand-in.ts";
import { Reader } from "../../e2e/manual/reader.ts";
import { ballast } from "../../support/command.ts";
import { eventually, useWorld } from "../../support/world.ts";

const flags = ["--controllers=load-balancers"];
const world = useWorld({
  gatewayApi: true,
  controller: { flags },
  prepare: (sandbox) => addStandIn(sandbox, "ballast", flags),
});

test("the guide does what it shows, and leaves nothing for plan or doctor", { timeout: 600_000 }, async () => {
  const plane = await startDataPlane(world);
  onTestFinished(() => plane.stop());
  const folder = join(world.cluster.dir, "reader");
  mkdirSync(folder);
  const env = { ...world.env, ...(await publishDataPlane(world, plane)), AWS_ACCESS_KEY_ID: "reader" };
  await new Reader(folder, env, () => expect.fail("The guide needs no AWS CLI.")).follow(
    "docs/load-balancing/gateway.md",
  );

  for (const command of ["plan", "doctor"]) {
    await eventually(async () => {
      const { code, stdout } = await ballast(world, [command]);
      expect(code, stdout).toBe(0);
    });
  }
  const listeners = [...world.aws.elb.listeners.values()].map(({ protocol, port }) => `${protocol}:${port}`);
  expect(listeners.sort()).toEqual(["HTTP:80", "HTTPS:443", "TCP:8080", "UDP:514"]);
});
