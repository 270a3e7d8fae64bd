import { dirname } from "node:path";
import { expect } from "vitest";
import { findBinary } from "../../../sandbox/binaries/index.ts";
import type { Controller } from "../../../sandbox/controller.ts";
import { runProgram } from "../../../sandbox/host/process.ts";
import { deployments } from "../../../src/api/resources.ts";
import { codeBlocksOf } from "../../support/markdown.ts";
import type { World } from "../../support/world.ts";

export const namespace = "kube-system";

/**
 * Does what a kubelet would for a Deployment of the chart: runs its arguments under its ServiceAccount, behind its
 * webhook Service. Only the ports differ, and the VPC is named since there is no instance metadata.
 */
export async function runDeployment(world: World, name: string, replicas: readonly Controller[]): Promise<void> {
  const pod = (await world.kube.get(deployments, { namespace, name }))?.spec?.template.spec;
  const [command, ...args] = pod?.containers[0]?.args ?? [];
  expect(command).toBe("run");
  const KUBECONFIG = await world.cluster.kubeconfigFor({ namespace, name: pod?.serviceAccountName ?? "" });
  const env = { ...Object.fromEntries(pod?.containers[0]?.env?.map((one) => [one.name, one.value]) ?? []), KUBECONFIG };
  if (args.some((arg) => arg.startsWith("--webhook-configuration"))) {
    const ports = () => replicas.map((replica) => replica.ports.webhook);
    await world.cluster.routeWebhook({ namespace, name: `${name}-webhook` }, ports);
  }
  await Promise.all(
    replicas.map((replica) => replica.start({ env, flags: [...args, `--webhook-bind-port=${replica.ports.webhook}`] })),
  );
}

/** The `sh` blocks of a page of the manual, by the heading above them. */
export function commandsOf(page: string): Map<string, string> {
  const commands = new Map<string, string>();
  for (const { heading, language, code } of codeBlocksOf(`docs/${page}`))
    if (language === "sh") commands.set(heading, (commands.get(heading) ?? "") + code);
  return commands;
}

/** Runs a script as a user would in `folder`, with the real helm and kubectl. It gives all that was printed. */
export async function shell(world: World, folder: string, script: string | undefined): Promise<string> {
  const tools = await Promise.all([findBinary("helm"), findBinary("kubectl")]);
  const PATH = [...tools.map((tool) => dirname(tool)), process.env.PATH].join(":");
  const input = `set -e; exec 2>&1; cd "$HOME"\n${script ?? expect.fail("The page has no such commands.")}`;
  return runProgram("sh", ["-c", input], { env: { PATH, HOME: folder, KUBECONFIG: world.cluster.kubeconfig } });
}
