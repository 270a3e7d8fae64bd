// The read-only commands as a user runs them, on the autoscaler's rig: its toy cluster is served over HTTP.
import { join } from "node:path";
import { expect } from "vitest";
import { explainFlags } from "../../../src/cli/explain/flags.ts";
import { runExplain } from "../../../src/cli/explain/run.ts";
import { planFlags } from "../../../src/cli/plan/flags.ts";
import { runPlan } from "../../../src/cli/plan/run.ts";
import { serveRequest } from "../../../src/cli/read-only/request.ts";
import { savingsFlags } from "../../../src/cli/savings/flags.ts";
import { runSavings } from "../../../src/cli/savings/run.ts";
import { Terminal } from "../../../src/cli/terminal.ts";
import { discoveryTag } from "../../support/groups.ts";
import { envForTest, folderForTest } from "../../support/loopback.ts";
import { refuse, stubCluster } from "../kube/stub-server.ts";

const commands = {
  savings: [savingsFlags, runSavings],
  plan: [planFlags, runPlan],
  explain: [explainFlags, runExplain],
};
const kinds = ["Node", "Pod", "ReplicaSet", "DaemonSet", "Deployment", "PodDisruptionBudget", "NodePool", "ConfigMap"];
const pluralOf = (kind) => `${kind.toLowerCase()}s`;

export const priceFile = (table) =>
  `--prices=${join(folderForTest({ "prices.json": JSON.stringify(table) }), "prices.json")}`;

export function installClusterAutoscaler(world, ...flags) {
  const args = [`--node-group-auto-discovery=asg:tag=${discoveryTag}`, ...flags];
  world.cluster.put({
    kind: "Deployment",
    metadata: { namespace: "kube-system", name: "cluster-autoscaler" },
    spec: { template: { spec: { containers: [{ name: "cluster-autoscaler", args }] } } },
  });
}

function answer(world, path, forbidden) {
  if (path === "/apis/karpenter.sh/v1") return { resources: [{ name: "nodepools", kind: "NodePool" }] };
  const [, namespace, plural, name] =
    /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?$/.exec(path) ?? [];
  if (plural === undefined) return { resources: [] };
  if (forbidden.includes(plural)) return 403;
  const all = world.cluster.all(kinds.find((kind) => pluralOf(kind) === plural));
  const items = all.filter(({ metadata }) => !namespace || metadata.namespace === namespace);
  return name
    ? (items.find(({ metadata }) => metadata.name === name) ?? 404)
    : { metadata: { resourceVersion: "1" }, items };
}

/** Runs a command, and checks that it only read. */
export async function commandsOn(world, { hasAws = true, forbidden = [] } = {}) {
  const { endpoint, region, credentials } = world.aws.clientConfig("ballast");
  const nowhere = join(folderForTest({}), "none");
  envForTest({
    ...{ AWS_EC2_METADATA_DISABLED: "true", AWS_ENDPOINT_URL: endpoint, AWS_REGION: region, AWS_PROFILE: undefined },
    ...{ AWS_CONFIG_FILE: nowhere, AWS_SHARED_CREDENTIALS_FILE: nowhere },
    AWS_ACCESS_KEY_ID: hasAws ? credentials.accessKeyId : undefined,
    AWS_SECRET_ACCESS_KEY: hasAws ? credentials.secretAccessKey : undefined,
  });
  const methods = new Set();
  const { dir } = await stubCluster(({ method, url }, response) => {
    methods.add(method);
    const reply = answer(world, url.replace(/\?.*/, ""), forbidden);
    if (typeof reply === "number") refuse(response, reply);
    else response.end(JSON.stringify(reply));
  });
  const run = async (name, ...args) => {
    world.cluster.step(world.aws);
    const [[flags, work], writes] = [commands[name], world.writes()];
    let text = "";
    const terminal = new Terminal({ write: (part) => (text += part) }, { write() {} }, {});
    const code = await serveRequest([`--kubeconfig=${join(dir, "config")}`, ...args], { flags }, terminal, work);
    expect([[...methods], world.writes()]).toEqual([["GET"], writes]);
    return { code, text };
  };
  return { run, json: async (...args) => JSON.parse((await run(...args, "-o", "json")).text) };
}
