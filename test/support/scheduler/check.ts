// npm run check:scheduler -- [--seed=1] [--clusters=50] [--device-clusters=8] [--pods=50] [--only=CLUSTER]
import { parseArgs } from "node:util";
import { startControlPlane } from "../../../sandbox/cluster/index.ts";
import { compareWithScheduler } from "./compare.ts";
import { deviceFeatures } from "./generate-devices.ts";
import { features } from "./generate-pods.ts";

const filters = `cordoned taint nodeAffinity resource hostPort diskConflict attachLimit claim volumeAffinity volumeZone
  claimPinned noVolume volumeTopology storageCapacity topologyLabel spread podAffinity podAntiAffinity repelled
  devices deviceCombination deviceReach deviceClaim`.split(/\s+/);
const fewestPairs = 20;

const text = (fallback?: string) => ({ type: "string", default: fallback }) as const;
const { values } = parseArgs({
  options: { seed: text("1"), clusters: text("50"), "device-clusters": text("8"), pods: text("50"), only: text() },
});
const numbered = (prefix, count) => Array.from({ length: Number(count) }, (_, index) => `${prefix}.${index}`);
const seeds = values.only
  ? [values.only]
  : [...numbered(values.seed, values.clusters), ...numbered(`devices-${values.seed}`, values["device-clusters"])];

const cluster = await startControlPlane();
const result = await compareWithScheduler(cluster, seeds, Number(values.pods)).finally(() => cluster.stop());

const rows = [
  ...filters.map((filter) => [`refused: ${filter}`, result.refusals.get(filter)] as const),
  ...[...Object.keys(features), ...deviceFeatures].map(
    (feature) => [`accepted with: ${feature}`, result.acceptances.get(feature)] as const,
  ),
];
for (const [label, count] of rows) console.log(`${label.padEnd(36)}${count}`);
for (const disagreement of result.disagreements) console.log(disagreement);
console.log(
  `Seed ${values.only ?? values.seed}: ${result.cases} pods in ${seeds.length} clusters, of which ${result.casesThatFit} fit somewhere.`,
);
console.log(
  `${result.pairCount} pairs of a pod and a node, of which ${result.fits} fit. Disagreements: ${result.disagreements.length}.`,
);

const thin = values.only ? [] : rows.filter(([, count]) => count < fewestPairs).map(([label]) => label);
if (thin.length > 0) console.log(`Fewer than ${fewestPairs} pairs, so raise --clusters: ${thin.join(", ")}.`);
process.exitCode = result.disagreements.length > 0 || thin.length > 0 ? 1 : 0;
