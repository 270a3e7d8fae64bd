// Why one object is as it is. It only reads.

import { describeRef, keyOf } from "../../api/ref.ts";
import { events, type Resource } from "../../api/resources.ts";
import type { KubeObject } from "../../api/wire.ts";
import { type JournalEntry, readJournals } from "../../changes/journal.ts";
import { sortedBy, unique } from "../../common/collections.ts";
import { UserError } from "../../common/errors.ts";
import { listInWords, quote } from "../../common/text.ts";
import type { KubeClient } from "../../kube/client.ts";
import { servedVersionOf } from "../capacity.ts";
import { gatewayKinds, servedVersions, whyUnserved } from "../gateway-kinds.ts";
import { leadershipIfReadable } from "../leadership.ts";
import { hasDueChanges, hasFindings, type Section, sectionOf } from "../plan/section.ts";
import { attempt } from "../session/read-result.ts";
import type { Session } from "../session/session.ts";
import { explainCapacity } from "./capacity.ts";
import type { HttpRequest } from "./decide/request.ts";
import { explainBinding, explainGateway, explainIngress, explainService } from "./load-balanced.ts";
import { explainGroup, explainNode } from "./nodes.ts";
import { explainPod } from "./pod.ts";
import type { ExplainResult, TreeNode } from "./result.ts";
import { explainListenerSet, explainRoute } from "./routes.ts";
import { type ExplainTarget, resourcesByKind } from "./target.ts";
import { explainUrl } from "./url.ts";

interface ExplainRequest {
  readonly subject: ExplainTarget;
  /** Undefined is the context's. */
  readonly namespace: string | undefined;
  readonly searchesEverywhere: boolean;
  readonly mostWrites: number;
  requestTo(url: URL): HttpRequest;
}

interface WarningEvent {
  readonly at: string;
  readonly reason: string;
  readonly message: string;
}

export interface Explanation {
  readonly tree: TreeNode;
  readonly pending: readonly Section[];
  /** From the object's Events, which also tell what AWS has refused. Oldest first, like `writes`. */
  readonly warnings: readonly WarningEvent[];
  /** Undefined when the journal could not be read. */
  readonly writes: readonly JournalEntry[] | undefined;
  readonly unread: readonly string[];
  /** False when the answer itself lies in what is `unread`. */
  readonly answered: boolean;
}

const mostWarnings = 5;

async function find<T extends KubeObject>(
  kube: KubeClient,
  resource: Resource<T>,
  request: ExplainRequest,
  named: { namespace?: string; name: string },
): Promise<T> {
  const { name } = named;
  if (named.namespace && request.namespace && named.namespace !== request.namespace) {
    throw new UserError(
      `The name says namespace ${quote(named.namespace)}, and -n says ${quote(request.namespace)}. Leave one out.`,
    );
  }
  const namespace = resource.namespaced ? (named.namespace ?? request.namespace ?? kube.contextNamespace) : undefined;
  const searches = request.searchesEverywhere && resource.namespaced && !named.namespace;
  const object = searches ? undefined : await kube.get(resource, { namespace, name });
  if (object) return object;
  const unserved = gatewayKinds.includes(resource) && whyUnserved(resource, (await servedVersions(kube))(resource));
  if (unserved) throw new UserError(`${unserved.evidence} ${unserved.fix}`);
  const fieldSelector = `metadata.name=${name.replace(/[\\,=]/g, "\\$&")}`;
  const listed = await attempt(() => kube.list(resource, { fieldSelector }));
  if (searches && listed.state !== "read") throw new UserError(listed.reason);
  const [first, ...others] = listed.state === "read" ? listed.value : [];
  if (searches && first && others.length === 0) return first;
  const homes = listInWords(
    [first, ...others].flatMap((one) => (one ? `-n ${one.metadata.namespace}` : [])),
    "or",
  );
  if (searches && first)
    throw new UserError(`Several namespaces have ${resource.kind} ${quote(name)}. Choose with ${homes}.`);
  throw new UserError(
    `There is no ${resource.kind} ${quote(searches ? name : keyOf({ namespace, name }))}.${first ? ` Did you mean ${homes}?` : ""}`,
  );
}

async function resultFor(
  session: Session,
  request: ExplainRequest,
): Promise<{ result: ExplainResult; object?: KubeObject }> {
  const { subject } = request;
  if (subject.kind === "URL") return { result: await explainUrl(session, subject.url, request.requestTo(subject.url)) };
  if (subject.kind === "NodeGroup") return { result: await explainGroup(session, subject.name) };
  const of = async <T extends KubeObject>(
    resource: Resource<T>,
    explainOne: (session: Session, object: T) => Promise<ExplainResult>,
  ): ReturnType<typeof resultFor> => {
    const object = await find(session.kube, resource, request, subject);
    return { result: await explainOne(session, object), object };
  };
  switch (subject.kind) {
    case "Ingress":
      return of(resourcesByKind.Ingress, explainIngress);
    case "Service":
      return of(resourcesByKind.Service, explainService);
    case "Gateway":
      return of(resourcesByKind.Gateway, explainGateway);
    case "ListenerSet":
      return of(resourcesByKind.ListenerSet, explainListenerSet);
    case "TargetGroupBinding":
      return of(resourcesByKind.TargetGroupBinding, explainBinding);
    case "Pod":
      return of(resourcesByKind.Pod, explainPod);
    case "Node":
      return of(resourcesByKind.Node, explainNode);
    case "CapacityBuffer":
    case "ProvisioningRequest":
    case "CapacityQuota":
      return of(await servedVersionOf(session.kube, resourcesByKind[subject.kind]), explainCapacity);
    default: {
      const { kind } = subject;
      return of(resourcesByKind[kind], (_, route) => explainRoute(session, kind, route));
    }
  }
}

async function warningsOn(kube: KubeClient, object: KubeObject | undefined): Promise<WarningEvent[]> {
  if (!object) return [];
  const { namespace = "default", uid } = object.metadata;
  const found = await kube.list(events, { namespace, fieldSelector: `involvedObject.uid=${uid},type=Warning` });
  const warnings = found.map(({ reason = "", message = "", lastTimestamp, series, metadata }) => ({
    at: series?.lastObservedTime ?? lastTimestamp ?? metadata.creationTimestamp ?? "",
    reason,
    message,
  }));
  return sortedBy(warnings, ({ at }) => at).slice(-mostWarnings);
}

/** What is outstanding stays so while the controller has no leader, or one that does not act. */
async function leaseSections(session: Session, { controllers, tree, pending = [] }: ExplainResult): Promise<Section[]> {
  const sections: Section[] = [];
  const waits = tree.state === "pending" || pending.some(hasDueChanges);
  for (const controller of controllers) {
    const scales = controller === "autoscaler";
    if (scales && (await session.scaling()).state === "absent") continue;
    const found = await leadershipIfReadable(session, controller);
    if (found?.state === "vacant" && (scales || waits || found.isExpected))
      sections.push(sectionOf(describeRef(found.problem.subject), { problems: [found.problem] }));
    if (found?.state === "held" && waits)
      sections.push(
        sectionOf(describeRef(found.lease), { remarks: [`It is for ${quote(found.holder)}, which holds it, to act.`] }),
      );
  }
  return sections;
}

export async function explain(session: Session, request: ExplainRequest): Promise<Explanation> {
  const { kube } = session;
  const { result, object } = await resultFor(session, request);
  const namespaces = unique(result.controllers.map((controller) => session.namespaceOf(controller)));
  const [ofLeases, warnings, journals] = await Promise.all([
    leaseSections(session, result),
    attempt(() => warningsOn(kube, object)),
    attempt(() => Promise.all(namespaces.map((namespace) => readJournals(kube, namespace)))),
  ]);
  const writes =
    journals.state === "read"
      ? sortedBy(journals.value.flatMap(({ entries }) => entries).filter(result.concerns), ({ at }) => at)
      : undefined;
  return {
    tree: result.tree,
    answered: !result.isUnanswered,
    pending: [...(result.pending ?? []), ...ofLeases].filter(
      (section) => hasFindings(section) || section.remarks.length > 0,
    ),
    warnings: warnings.state === "read" ? warnings.value : [],
    writes: writes?.slice(Math.max(0, writes.length - request.mostWrites)),
    unread: [
      ...(result.unread ?? []),
      ...(warnings.state === "read" ? [] : [`Events: ${warnings.reason}`]),
      ...(journals.state === "read" ? journals.value.flatMap(({ unreadable }) => unreadable) : [journals.reason]).map(
        (reason) => `The journal: ${reason}`,
      ),
    ],
  };
}
