// npx tsx test/takeover/record-release.ts PATH/dist/ballast.js
import { resolve } from "node:path";
import { fromScratch, startBlankSandbox } from "./checks.ts";
import { ballastFrom } from "./controllers.ts";
import { setUpBatch } from "./record.ts";
import { capture } from "./state.ts";
import { convergedBatches, overlapBatch, writeReleased } from "./upgrade.ts";

const [bundle] = process.argv.slice(2);
if (!bundle) throw new Error("Name the dist/ballast.js of a build of 6039a59.");

const sandbox = await startBlankSandbox();
try {
  const blank = await capture(sandbox);
  for (const batch of [...convergedBatches, overlapBatch]) {
    const scene = await setUpBatch(sandbox, blank, batch);
    const { unfinished, writes } = await fromScratch(sandbox, ballastFrom(resolve(bundle)), scene);
    if (unfinished.length > 0) throw new Error(`${batch.name} did not converge: ${JSON.stringify(unfinished)}`);
    writeReleased(batch.name, { scenarios: scene.scenarios, flags: scene.flags, state: await capture(sandbox) });
    console.log(`${batch.name}: ${scene.scenarios.length} scenarios, ${writes.length} writes`);
  }
} finally {
  await sandbox.stop();
}
