// Finds the controllers that are deployed in a cluster: Ballast, or the two that it replaces.

import { keyOf, type ObjectRef } from "../../api/ref.ts";
import { deployments, refTo } from "../../api/resources.ts";
import type { Container, Deployment } from "../../api/wire.ts";
import { sortedBy } from "../../common/collections.ts";
import { UserError } from "../../common/errors.ts";
import { quote } from "../../common/text.ts";
import type { KubeClient, ListOptions } from "../../kube/client.ts";
import { commonFlags } from "../../runtime/flags.ts";
import type { ControllerName } from "../../settings/controllers.ts";
import { commandLineOf, type Environment, environmentOf, unresolvedIn } from "./container.ts";
import { type ControllerFlags, readArguments } from "./flags.ts";
import { attempt } from "./read-result.ts";

export type Program = "ballast" | "aws-load-balancer-controller" | "cluster-autoscaler";

export interface Installation {
  readonly program: Program;
  readonly ref: ObjectRef & { readonly namespace: string };
  readonly deployment: Deployment;
  readonly container: Container;
  readonly env: Environment;
  readonly flags: ControllerFlags;
  readonly controllers: readonly ControllerName[];
  /** It is not scaled to zero. */
  readonly isRunning: boolean;
  readonly isDryRun: boolean;
}

export const groupFlagNames = ["nodes", "node-group-auto-discovery"];

export const hasGroups = ({ flags }: Installation): boolean => groupFlagNames.some((name) => flags.given.has(name));

export const serviceAccountOf = ({ deployment }: Installation): string =>
  deployment.spec?.template.spec?.serviceAccountName || "default";

const programs: readonly (readonly [Program, RegExp])[] = [
  ["ballast", /^ballast(\.js)?$/],
  ["aws-load-balancer-controller", /^aws-(load-balancer|alb-ingress)-controller$/],
  ["cluster-autoscaler", /^(aws-)?cluster-autoscaler(-(amd|arm)64)?$/],
];
const labelKeys = ["app.kubernetes.io/name", "app", "k8s-app"];
const labelValues = ["ballast", "aws-load-balancer-controller", "cluster-autoscaler", "aws-cluster-autoscaler"];

/** By image, command or container name, since a mirrored image may be called anything. */
export function programOf({ image = "", command = [], args = [], name }: Container): Program | undefined {
  const lastPart = (path: string): string => path.replace(/@.*/, "").replace(/^.*\//s, "").replace(/:.*/, "");
  const names = [image, ...command.slice(0, 2), name].map(lastPart);
  const [program] = programs.find(([, pattern]) => names.some((one) => pattern.test(one))) ?? [];
  // Placeholder pods that hold spare capacity are often called ballast too.
  return program === "ballast" && !/(^|\s)run(\s|$)/.test([...command, ...args].join(" ")) ? undefined : program;
}

export async function installationOf(kube: KubeClient, deployment: Deployment): Promise<Installation | undefined> {
  const { namespace = "", name, uid } = deployment.metadata;
  const container = deployment.spec?.template.spec?.containers.find(programOf);
  const program = container && programOf(container);
  if (!container || !program) return undefined;
  const env = await environmentOf(kube, namespace, container);
  const flags = readArguments(commandLineOf(container, env), (arg) => {
    const reference = unresolvedIn(arg);
    return reference && `depends on ${reference}, which is not in the Deployment or a readable ConfigMap`;
  });
  const upstreamController = program === "cluster-autoscaler" ? "autoscaler" : "load-balancers";
  return {
    program,
    ref: { ...refTo(deployments, { name, uid }), namespace },
    deployment,
    container,
    env,
    flags,
    controllers:
      program === "ballast" ? commonFlags.controllers.read(flags.given.get("controllers") ?? []) : [upstreamController],
    isRunning: deployment.spec?.replicas !== 0,
    isDryRun: commonFlags["dry-run"].read(flags.given.get("dry-run") ?? []),
  };
}

/** The likeliest Deployments of a controller come first: running before stopped, Ballast before upstream, acting before dry. */
function rankOf({ isRunning, program, isDryRun }: Installation): string {
  return [!isRunning, program !== "ballast", isDryRun].map(Number).join("");
}

export const isEquallyLikely = (a: Installation, b: Installation): boolean => rankOf(a) === rankOf(b);

/** A namesake in some application's namespace must not be taken for the controller. */
function isUsual({ ref, deployment: { metadata } }: Installation, home: string): boolean {
  return ref.namespace === home || labelKeys.some((key) => labelValues.includes(metadata.labels?.[key] ?? ""));
}

export interface Search {
  readonly found: readonly Installation[];
  /** Why some Deployments could not be looked at. */
  readonly unread: string | undefined;
}

async function search(kube: KubeClient, home: string, scopes: readonly ListOptions[]): Promise<Search> {
  const lists = await Promise.all(scopes.map((scope) => attempt(() => kube.list(deployments, scope))));
  const listed = lists.flatMap((list) => (list.state === "read" ? list.value : []));
  const distinct = new Map(listed.map((one) => [keyOf(one.metadata), one]));
  const found = await Promise.all([...distinct.values()].map((one) => installationOf(kube, one)));
  return {
    found: sortedBy(
      found.flatMap((one) => one ?? []),
      (one) => `${rankOf(one)} ${Number(!isUsual(one, home))} ${keyOf(one.ref)}`,
    ),
    unread: lists.flatMap((list) => (list.state === "read" ? [] : list.reason))[0],
  };
}

/**
 * Reads every Deployment, or those at home when that is all that may be read.
 * @param sought saves that read when a running Deployment of this controller is in `home` or has the usual labels
 */
export async function findInstallations(kube: KubeClient, home: string, sought?: ControllerName): Promise<Search> {
  if (sought) {
    const labelled = labelKeys.map((key) => ({ labelSelector: `${key} in (${labelValues.join(",")})` }));
    const usual = await search(kube, home, [{ namespace: home }, ...labelled]);
    if (usual.unread || usual.found.some(({ controllers, isRunning }) => isRunning && controllers.includes(sought)))
      return usual;
  }
  const all = await search(kube, home, [{}]);
  return all.unread ? { ...(await search(kube, home, [{ namespace: home }])), unread: all.unread } : all;
}

/** A failure to read is thrown. */
export async function installationsIn(kube: KubeClient, namespace: string): Promise<Installation[]> {
  const found = await Promise.all(
    (await kube.list(deployments, { namespace })).map((one) => installationOf(kube, one)),
  );
  return found.flatMap((one) => one ?? []);
}

/** @param key `NAMESPACE/NAME`, or a name in `home` */
export async function namedInstallation(kube: KubeClient, key: string, home: string): Promise<Installation> {
  const [name = "", namespace = home, ...rest] = key.split("/").reverse();
  const deployment = name && rest.length === 0 ? await kube.get(deployments, { namespace, name }) : undefined;
  if (!deployment) throw new UserError(`There is no Deployment ${quote(key)}. Write --deployment=NAMESPACE/NAME.`);
  const found = await installationOf(kube, deployment);
  if (found) return found;
  throw new UserError(
    `Deployment ${key} runs neither Ballast nor a controller that it replaces. Name another, or pass the flags themselves.`,
  );
}
