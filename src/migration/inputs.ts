// What goes into the values, beside upstream's own Deployment.
import { z } from "zod";
import { targetGroupBindings } from "../api/binding.ts";
import { listenerRuleConfigurations } from "../api/gateway-configuration.ts";
import { ingresses, type Resource, services } from "../api/resources.ts";
import type { KubeObject } from "../api/wire.ts";
import { balancingFlags, balancingGates } from "../balancing/model/flags.ts";
import { groupBy, unique } from "../common/collections.ts";
import { parseJson } from "../common/json.ts";
import { clusterOfNodes, someNodes } from "../diagnosis/session/cluster-identity.ts";
import { type ControllerFlags, inheritedFrom } from "../diagnosis/session/flags.ts";
import { attempt } from "../diagnosis/session/read-result.ts";
import type { Session } from "../diagnosis/session/session.ts";
import type { KubeClient } from "../kube/client.ts";
import { unlessNotFound } from "../kube/errors.ts";
import { commonFlags } from "../runtime/flags.ts";
import { scalingFlags } from "../scaling/flags.ts";
import { scalingGates } from "../scaling/foreign-flags.ts";
import type { FlagTable, GivenFlags } from "../settings/flags.ts";
import type { Facts } from "./decide/facts.ts";
import type { ValueInputs } from "./decide/values.ts";

const within = (given: GivenFlags, table: FlagTable): Map<string, readonly string[]> =>
  new Map([...given].filter(([name]) => Object.hasOwn(table, name)));

function secretNameIn(annotation: string | undefined): string | undefined {
  const fields = z.record(z.string(), z.unknown()).safeParse(parseJson(annotation ?? "")).data ?? {};
  const [, name] = Object.entries(fields).find(([key]) => key.toLowerCase() === "secretname") ?? [];
  return typeof name === "string" && name ? name : undefined;
}

async function oidcSecrets(kube: KubeClient, namespace: string | undefined): Promise<ValueInputs["secrets"]> {
  const lists = await Promise.all(
    [ingresses, services].map((kind: Resource) => kube.list(kind, { namespace, metadataOnly: true })),
  );
  const ofRules = (await unlessNotFound(kube.list(listenerRuleConfigurations, { namespace }))) ?? [];
  const inNamespaceOf = ({ metadata }: KubeObject, name: string | undefined): { home: string; name: string }[] =>
    name ? [{ home: metadata.namespace ?? "", name }] : [];
  const named = [
    ...lists
      .flat()
      .flatMap((one) =>
        inNamespaceOf(one, secretNameIn(one.metadata.annotations?.["alb.ingress.kubernetes.io/auth-idp-oidc"])),
      ),
    ...ofRules.flatMap((one) =>
      (one.spec?.actions ?? []).flatMap((action) => inNamespaceOf(one, action.authenticateOIDCConfig?.secret.name)),
    ),
  ];
  return [...groupBy(named, ({ home }) => home)].map(([home, some]) => ({
    namespace: home,
    names: unique(some.map(({ name }) => name)),
  }));
}

/** The flags that were typed for this controller, and those that spare it instance metadata. */
async function flagsFor(session: Session, { controller, upstream }: Facts): Promise<GivenFlags> {
  const balances = controller === "load-balancers";
  const flags = within(inheritedFrom(session.typed), { ...commonFlags, ...(balances ? balancingFlags : scalingFlags) });
  const has = (name: string): boolean => Boolean((flags.get(name) ?? upstream.flags.given.get(name))?.at(-1));
  const region = await session.region();
  if (region && !has("aws-region")) flags.set("aws-region", [region]);
  const needsVpc = balances && !has("aws-vpc-id") && !has("aws-vpc-tags");
  if (!needsVpc && has("cluster-name")) return flags;
  const found = await attempt(async () => clusterOfNodes(await session.aws(), await someNodes(session.kube)));
  const { vpcId, cluster } = found.state === "read" ? found.value : {};
  if (needsVpc && vpcId) flags.set("aws-vpc-id", [vpcId]);
  // EKS Pod Identity is asked by the cluster's name.
  if (cluster && !has("cluster-name")) flags.set("cluster-name", [cluster]);
  return flags;
}

export async function readInputs(session: Session, facts: Facts): Promise<ValueInputs> {
  const typed: ControllerFlags = session.typed;
  const flags = await flagsFor(session, facts);
  if (facts.controller === "autoscaler")
    return { flags, gates: within(typed.givenGates, scalingGates), secrets: [], multiClusterNamespaces: [] };
  const namespace = facts.upstream.flags.given.get("watch-namespace")?.at(-1) || undefined;
  const bindings = await session.kube.list(targetGroupBindings, { namespace });
  return {
    flags,
    gates: within(typed.givenGates, balancingGates),
    secrets: await oidcSecrets(session.kube, namespace),
    multiClusterNamespaces: unique(
      bindings.flatMap(({ metadata, spec }) => (spec?.multiClusterTargetGroup && metadata.namespace) || []),
    ),
  };
}
