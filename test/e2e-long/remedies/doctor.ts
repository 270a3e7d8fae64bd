// A cluster in which doctor's fixes are followed, as a terminal shows them.

import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { beforeAll, expect } from "vitest";
import { addStandIn } from "../../../sandbox/stand-in.ts";
import { policies } from "../../support/chart.ts";
import { findingOn, paste } from "../../support/remedies/index.ts";
import { useWorld } from "../../support/world.ts";

export const flags = ["--controllers=load-balancers"];
export const policy = policies["load-balancers"];

export function useDoctor() {
  const world = useWorld({ controller: { flags: [...flags, "--drift-interval=5s"] } });
  const found = (subject: string | RegExp, check: string) => findingOn(world, subject, `--check=${check}`);
  const aws = (line: string) => paste(world, `aws ${line} --region ${world.aws.region}`);

  beforeAll(() => addStandIn(world, "ballast", flags, policy));

  /** Pastes the last command, a `kubectl edit`, with an editor that replaces one text. */
  async function edit({ commands }, from: string, to: string) {
    const script = join(world.cluster.dir, "editor.cjs");
    const replace = `fs.readFileSync(file, "utf8").replace(${JSON.stringify(from)}, ${JSON.stringify(to)})`;
    await writeFile(script, `const [fs, file] = [require("fs"), process.argv[2]]; fs.writeFileSync(file, ${replace});`);
    expect(await paste(world, commands.at(-1), { KUBE_EDITOR: `${process.execPath} ${script}` })).toMatch(/ edited$/);
  }

  async function app(options = {}) {
    const ns = await world.namespace(options);
    await ns.app("web");
    await ns.readyPods("web");
    return ns;
  }

  return { world, found, aws, edit, app };
}
