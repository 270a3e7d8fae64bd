// Under GitOps a step is a commit, since the tool would undo anything else.

import { annotate, kubectl } from "../../api/kubectl.ts";
import type { ObjectRef } from "../../api/ref.ts";
import type { Command } from "../../common/command.ts";
import { disablingCondition, type Facts, type Values } from "./facts.ts";
import { isGitOps, type Manager } from "./manager.ts";
import { protections, unprotectedObjects } from "./protection.ts";
import { managerOfSide, replicasToRestore, type Step, startingValues } from "./steps.ts";
import { asYaml, policiesOf } from "./values.ts";
import { webhookPatch } from "./webhook-patch.ts";

export interface Commit {
  readonly instruction: string;
  readonly yaml?: string;
  readonly commands: readonly Command[];
}

const chartInRepository = "charts/ballast";

function fluxPatches(
  { tool, description }: Manager,
  changes: readonly (readonly [ObjectRef, Values, Values?])[],
): Commit {
  const patches = changes.map(([{ apiVersion, kind, name }, body, metadata]) => ({
    target: { kind, name },
    patch: asYaml({ apiVersion, kind, metadata: { name, ...metadata }, ...body }),
  }));
  const spec = tool === "flux-helm" ? { postRenderers: [{ kustomize: { patches } }] } : { patches };
  return { instruction: `Add this to the list in ${description}:`, yaml: asYaml({ spec }), commands: [] };
}

function installation({ upstream, releaseName }: Facts, { tool }: Manager, values: Values, chart: string): Commit {
  const { namespace } = upstream.ref;
  const application = {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Application",
    metadata: { name: releaseName, namespace: "argocd", finalizers: ["resources-finalizer.argocd.argoproj.io"] },
    spec: {
      project: "UPSTREAMS_PROJECT",
      destination: { server: "UPSTREAMS_SERVER", namespace },
      source: {
        repoURL: "YOUR_REPOSITORY",
        path: chartInRepository,
        helm: { releaseName, skipCrds: true, valuesObject: values },
      },
      syncPolicy: { automated: { prune: true } },
    },
  };
  const ofArgo = tool === "argo-cd" ? " Take the project and the destination from upstream's Application." : "";
  const ofSecrets = asYaml(values).includes("REDACTED")
    ? " Put each REDACTED variable into a Secret, and name it in extraEnvSecrets."
    : "";
  const sourceRef = { kind: "GitRepository", namespace: "flux-system", name: "flux-system" };
  const helmRelease = {
    apiVersion: "helm.toolkit.fluxcd.io/v2",
    kind: "HelmRelease",
    metadata: { name: releaseName, namespace },
    spec: {
      interval: "10m",
      chart: { spec: { chart: chartInRepository, sourceRef } },
      install: { crds: "Skip" },
      values,
    },
  };
  return {
    instruction: `Copy ${chart} to ${chartInRepository} in your repository, and add this, with your repository as its source.${ofArgo}${ofSecrets}`,
    yaml: asYaml(tool === "argo-cd" ? application : helmRelease),
    commands: [],
  };
}

/** Undefined for a step that the command takes itself. */
export function commitFor({ action, side }: Step, facts: Facts, values: Values, chart: string): Commit | undefined {
  const manager = managerOfSide(facts, side);
  if (!isGitOps(manager)) return undefined;
  const { ref, webhooks } = facts[side] ?? facts.upstream;
  const isArgo = manager.tool === "argo-cd";
  const say = (instruction: string): Commit => ({ instruction, commands: [] });
  const byHand = (commands: Command[]): Commit => ({
    instruction: "An Application cannot patch a Helm chart, and Argo CD leaves alone what it did not set. So run:",
    commands,
  });
  const patchWebhooks = (isEnabled: boolean): Commit =>
    byHand(webhooks.map((one) => kubectl("patch", one.ref, "-p", JSON.stringify(webhookPatch(one, isEnabled)))));
  const scale = (replicas: number): Commit => ({
    instruction: `In ${manager.description}, set the value replicaCount, or the Deployment's spec.replicas, to ${replicas}. If a HorizontalPodAutoscaler sets the replicas, run this instead:`,
    commands: [kubectl("scale", ref, `--replicas=${replicas}`)],
  });

  switch (action) {
    case "protect": {
      const [key = "", value] = protections[manager.tool] ?? [];
      const objects = unprotectedObjects(facts);
      if (!isArgo)
        return fluxPatches(
          manager,
          objects.map((object) => [object, {}, { annotations: { [key]: value } }]),
        );
      const options = (before = ""): string => [before, value].filter(Boolean).join(",");
      return byHand(objects.map((one) => annotate(one, key, options(one.annotations[key]))));
    }
    case "install":
      return installation(facts, manager, startingValues(facts, values), chart);
    case "configure":
      return { ...say("Change these of Ballast's values:"), yaml: asYaml(policiesOf(values)) };
    case "disable-webhooks":
      return isArgo
        ? patchWebhooks(false)
        : fluxPatches(
            manager,
            webhooks.map((one) => [one.ref, webhookPatch(one, false)]),
          );
    case "enable-webhooks":
      return isArgo
        ? patchWebhooks(true)
        : say(`Remove the patches that name ${disablingCondition.name} from ${manager.description}.`);
    case "stop":
      return isArgo ? scale(0) : fluxPatches(manager, [[ref, { spec: { replicas: 0 } }]]);
    case "start":
      return isArgo
        ? scale(replicasToRestore(facts, side))
        : say(`Remove the patch that sets replicas to 0 from ${manager.description}.`);
    case "uninstall":
      return say(`Remove ${manager.description} from your repository, so that its objects are pruned.`);
    default:
      return undefined;
  }
}
