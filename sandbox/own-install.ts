// `ballast sandbox --bare`: a cluster for the user's own `helm install`.
import { readFile } from "node:fs/promises";
import { z } from "zod";
import { packagePath } from "../src/common/package-path.ts";
import { shellWord } from "../src/common/text.ts";
import { controllerNames } from "../src/settings/controllers.ts";
import type { ContainerProcess } from "./containers/process.ts";
import type { Sandbox } from "./index.ts";
import type { Screen } from "./tour/screen.ts";

export const installCommand = [
  `helm install ballast ${shellWord(packagePath("charts", "ballast"))} -n kube-system --set image.repository=ballast`,
  '--set clusterName="$CLUSTER_NAME" --set autoDiscovery.clusterName="$CLUSTER_NAME"',
].join(" ");

const policySchema = z.object({ Statement: z.array(z.unknown()) });

/** Creates a role with the chart's two policies, and gives the variables that the manual's install command reads. */
export async function prepareForInstall({ aws }: Pick<Sandbox, "aws">): Promise<Record<string, string>> {
  const Statement: unknown[] = [];
  for (const name of controllerNames) {
    const text = await readFile(packagePath("charts", "ballast", "iam", `${name}.json`), "utf8");
    Statement.push(...policySchema.parse(JSON.parse(text)).Statement);
  }
  return { REGISTRY: "localhost", ROLE_ARN: aws.iam.addRole({ name: "ballast", policy: { Statement } }).arn };
}

/** Each call of the result shows what Ballast's pods have done since the last. */
export function followPods({ containers }: Sandbox, screen: Screen): () => void {
  const shown = new Map<ContainerProcess, { changes: number; failures: number; isReady: boolean }>();
  return () => {
    for (const container of containers.all) {
      const { pod, changes, failures, isReady } = container;
      const before = shown.get(container);
      if (isReady && !before?.isReady) screen.done(`Pod ${pod.metadata.name} is running Ballast`);
      for (const change of changes.slice(before?.changes)) screen.change(change);
      for (const failure of failures.slice(before?.failures)) screen.line(`Pod ${pod.metadata.name} ${failure}`);
      shown.set(container, { changes: changes.length, failures: failures.length, isReady });
    }
  };
}
