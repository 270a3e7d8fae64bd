// Reads roles and their bindings. Asking the API server instead would take a POST, and the right to review others.

import { deviceClasses } from "../../../api/devices.ts";
import { backendTlsPolicies } from "../../../api/gateway.ts";
import { describeRef } from "../../../api/ref.ts";
import { defineResource, type Resource } from "../../../api/resources.ts";
import type { KubeObject } from "../../../api/wire.ts";
import { servesClass } from "../../../balancing/sources/gateway/classes.ts";
import { sourceOf } from "../../../balancing/sources/index.ts";
import type { BalancingDeps } from "../../../balancing/stacks/deps.ts";
import { grantSecretInChart } from "../../../balancing/stacks/secrets.ts";
import { groupBy, unique } from "../../../common/collections.ts";
import { command } from "../../../common/command.ts";
import { digestOf } from "../../../common/digest.ts";
import { listInWords } from "../../../common/text.ts";
import { isForbidden, type KubeClient } from "../../../kube/client.ts";
import { hasGroups, type Installation, serviceAccountOf } from "../../session/installations.ts";
import type { Session } from "../../session/session.ts";
import { type CheckContext, NotApplicable } from "../context.ts";
import type { CheckOutput, Finding } from "../finding.ts";
import {
  type Access,
  accessForDevices,
  accessForGateways,
  accessForSurges,
  accessForTlsPolicies,
  accessNeededBy,
  allows,
  type PolicyRule,
} from "../rbac.ts";

interface Role extends KubeObject {
  rules?: PolicyRule[] | null;
}

interface RoleBinding extends KubeObject {
  roleRef: { kind: string; name: string };
  subjects?: { kind: string; namespace?: string; name: string }[];
}

interface Account {
  readonly kind: "ServiceAccount";
  readonly namespace: string;
  readonly name: string;
}

const apiGroup = "rbac.authorization.k8s.io";
const apiVersion = `${apiGroup}/v1`;

function resourceOf<T extends KubeObject>(kind: "Role" | "RoleBinding", namespace: string | undefined): Resource<T> {
  const full = namespace ? kind : `Cluster${kind}`;
  return defineResource<T>({
    apiVersion,
    kind: full,
    plural: `${full.toLowerCase()}s`,
    namespaced: Boolean(namespace),
  });
}

function binds({ metadata, subjects = [] }: RoleBinding, { namespace, name }: Account): boolean {
  const groups = ["system:authenticated", "system:serviceaccounts", `system:serviceaccounts:${namespace}`];
  return subjects.some((subject) => {
    if (subject.kind === "Group") return groups.includes(subject.name);
    if (subject.kind === "User") return subject.name === `system:serviceaccount:${namespace}:${name}`;
    return subject.name === name && (subject.namespace || metadata.namespace) === namespace;
  });
}

/** What is granted in one namespace, or everywhere. */
async function rulesOf(kube: KubeClient, account: Account, namespace: string | undefined): Promise<PolicyRule[]> {
  const bindings = await kube.list(resourceOf<RoleBinding>("RoleBinding", namespace), { namespace });
  const roles = bindings
    .filter((binding) => binds(binding, account))
    .map(({ roleRef: { kind, name } }) => {
      const home = kind === "Role" ? namespace : undefined;
      return kube.get(resourceOf<Role>("Role", home), { namespace: home, name });
    });
  return (await Promise.all(roles)).flatMap((role) => role?.rules ?? []);
}

/** One rule for each resource, with just the verbs that it lacks. */
function rulesFor(lacking: readonly Access[]): PolicyRule[] {
  return [...groupBy(lacking, ({ group, resource, name }) => `${group} ${resource} ${name}`).values()].flatMap(
    (alike) =>
      alike.slice(0, 1).map(({ group, resource, name }) => ({
        apiGroups: [group],
        resources: [resource],
        resourceNames: name === undefined ? undefined : [name],
        verbs: unique(alike.map(({ verb }) => verb)),
      })),
  );
}

function lack(
  { ref }: Installation,
  account: Account,
  namespace: string | undefined,
  rules: PolicyRule[],
  fix = "Apply the roles of the controller's chart again.",
): Finding<"RBAC001"> {
  const clauses = rules.map(({ verbs, resources, resourceNames = [] }) =>
    [verbs.join("/"), resources, ...resourceNames].join(" "),
  );
  // Another fix must not overwrite this one.
  const metadata = { namespace, name: `${account.name}-${digestOf([account, rules])}` };
  const { kind } = resourceOf("Role", namespace);
  const items = [
    { apiVersion, kind, metadata, rules },
    {
      apiVersion,
      kind: `${kind}Binding`,
      metadata,
      roleRef: { apiGroup, kind, name: metadata.name },
      subjects: [account],
    },
  ];
  return {
    code: "RBAC001",
    subject: account,
    evidence: `${describeRef(ref)} runs as it, and no role lets it ${listInWords(clauses, "or", 6)} ${namespace ? `in namespace ${namespace}` : "across the cluster"}.`,
    fix: `${fix} Or make sure that the Deployment is one that you trust, and grant just what it lacks.`,
    commands: [
      { ...command("kubectl", "apply", "-f", "-"), stdin: JSON.stringify({ apiVersion: "v1", kind: "List", items }) },
    ],
  };
}

/** Where the controller's objects cannot be read, the other checks say so. */
async function depsOf(session: Session, installation: Installation): Promise<BalancingDeps | undefined> {
  if (!installation.controllers.includes("load-balancers")) return undefined;
  const view = session.installationOf("load-balancers") === installation ? await session.balancing() : undefined;
  return view?.state === "read" ? view.value.reader.deps : undefined;
}

/** Upstream's releases differ in which kinds they read, and a cluster may have the Gateway API for others alone. */
const hasGatewayClass = ({ program }: Installation, { objects, settings }: BalancingDeps): boolean =>
  program === "ballast" && objects.view.gateways.gatewayClasses().some((one) => servesClass(one, settings));

async function gatewayAccess(
  { kube }: Session,
  installation: Installation,
  deps: BalancingDeps | undefined,
): Promise<{ forGateways: Access[]; wishes: Access[] }> {
  if (!deps || !hasGatewayClass(installation, deps)) return { forGateways: [], wishes: [] };
  const wishes = (await kube.serves(backendTlsPolicies)) ? accessForTlsPolicies(installation) : [];
  return { forGateways: accessForGateways(installation), wishes };
}

/** Needed only where there are devices. A user who may not look is not warned. */
async function deviceAccess({ kube }: Session, { program }: Installation): Promise<Access[]> {
  if (program !== "ballast" || !(await kube.serves(deviceClasses))) return [];
  try {
    return (await kube.list(deviceClasses)).length > 0 ? accessForDevices() : [];
  } catch (error) {
    if (isForbidden(error)) return [];
    throw error;
  }
}

/** The Secrets that the controller's objects name. */
function secretsNeededBy({ objects, settings }: BalancingDeps): Access[] {
  return objects
    .all()
    .flatMap((object) => sourceOf(object).preview(object, objects.view, settings).secrets)
    .flatMap((secret) => ["list", "watch"].map((verb) => ({ verb, group: "", resource: "secrets", ...secret })));
}

async function* checkAccount({ session }: CheckContext, installation: Installation): CheckOutput<"rbac"> {
  const { ref, controllers, flags, env } = installation;
  if (flags.given.get("kubeconfig")?.at(-1) || env.get("KUBECONFIG")) {
    yield { unchecked: `${describeRef(ref)} has a kubeconfig of its own, so it may not act as its ServiceAccount.` };
    return;
  }
  const account = { kind: "ServiceAccount", namespace: ref.namespace, name: serviceAccountOf(installation) } as const;
  // Ballast's autoscaler idles without groups.
  const working = controllers.filter((controller) => controller !== "autoscaler" || hasGroups(installation));
  const without = (needs: readonly Access[], rules: readonly PolicyRule[]): Access[] =>
    needs.filter((access) => !rules.some((rule) => allows(rule, access)));
  const deps = await depsOf(session, installation);
  const { forGateways, wishes } = await gatewayAccess(session, installation, deps);
  if (working.includes("autoscaler")) wishes.push(...(await deviceAccess(session, installation)));
  const needs = [...working.flatMap((controller) => accessNeededBy(installation, controller)), ...forGateways];
  const secrets = deps ? secretsNeededBy(deps) : [];
  const forSurges = working.includes("autoscaler") ? accessForSurges(installation) : [];
  const open = without(
    [...needs, ...wishes, ...forSurges, ...secrets],
    await rulesOf(session.kube, account, undefined),
  );
  const unsurged = open.filter((one) => forSurges.includes(one));
  if (unsurged.length > 0) {
    const fix =
      "Until then, no lone replica's replacement starts before its eviction. Apply the roles of the controller's chart again.";
    yield { ...lack(installation, account, undefined, rulesFor(unsurged), fix), severity: "warning" };
  }
  for (const [namespace, some] of groupBy(open, (access) => access.namespace)) {
    const lacking = namespace ? without(some, await rulesOf(session.kube, account, namespace)) : some;
    const [own, wished, named] = [needs, wishes, secrets].map((all) => lacking.filter((one) => all.includes(one)));
    if (own?.length) yield lack(installation, account, namespace, rulesFor(own));
    if (wished?.length) yield { ...lack(installation, account, namespace, rulesFor(wished)), severity: "warning" };
    if (!named?.length || !namespace) continue;
    const value = grantSecretInChart(namespace, unique(named.flatMap(({ name }) => name ?? [])));
    const fix = `A load balancer needs this for its authentication or its certificate.${installation.program === "ballast" ? ` ${value}` : ""}`;
    yield lack(installation, account, namespace, rulesFor(named), fix);
  }
}

export async function* checkRbac(context: CheckContext): CheckOutput<"rbac"> {
  const { installations, installationsUnread } = context.session;
  const acting = installations.filter(({ isRunning, isDryRun }) => isRunning && !isDryRun);
  if (installationsUnread) yield { unchecked: installationsUnread };
  else if (acting.length === 0) throw new NotApplicable("No controller is running.");
  for (const installation of acting) yield* checkAccount(context, installation);
}
