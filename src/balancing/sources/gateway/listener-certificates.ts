// The certificates of one port: those that a configuration names, those of Secrets or requested, or else those found in ACM.

import type { Reference } from "../../../api/gateway.ts";
import { refOf } from "../../../api/ref.ts";
import { isDefined, unique } from "../../../common/collections.ts";
import { quote } from "../../../common/text.ts";
import { hasResourceId, secretReference } from "../../model/certificates.ts";
import type { Certificate } from "../../model/facts.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { attempt } from "../attempt.ts";
import { certificatesForHost, inListenerOrder, noCertificateFor } from "../shared/certificate-discovery.ts";
import { certificateOfSecret } from "../shared/certificates.ts";
import { ConditionError } from "./fault.ts";
import { missingGrant } from "./grants.ts";
import { includesHost } from "./hostnames.ts";
import { type CheckedListener, describeListener } from "./listeners.ts";
import type { CertificateRoom } from "./quotas.ts";
import { requestOf } from "./requested-certificates.ts";
import type { ResolvedPort } from "./resolve.ts";
import type { GatewayScope } from "./scope.ts";

export interface ListenerCertificates {
  /** Why a certificate that it needs is not the one that it asks for. */
  readonly problem?: ProblemError;
  /** Whether clients get a certificate that was meant for it. */
  readonly isCovered: boolean;
  /** Set where it has no certificates but these, which Ballast makes. */
  readonly references?: readonly string[];
  /** The references and ARNs of those that are made or discovered for it. */
  readonly ownCertificates?: readonly string[];
  /** Despite `problem`, every client gets the certificate that it would get without it. */
  readonly isUnaffected?: boolean;
}

export interface PortCertificates {
  /** The first is the default. Without any, AWS cannot have the listener. */
  readonly certificates: readonly string[];
  readonly listeners: ReadonlyMap<CheckedListener, ListenerCertificates>;
}

interface CertificateScope extends GatewayScope {
  readonly room: CertificateRoom;
}

interface Imported extends ListenerCertificates {
  readonly reference?: string;
  readonly isNameless?: boolean;
  /** It was imported under a grant that has been taken back. */
  readonly isRevoked?: boolean;
}

const nameOne = "name a certificate in listenerConfigurations of a LoadBalancerConfiguration";

function importOf(
  ref: Reference,
  listener: CheckedListener,
  { resolved, type, plan, context }: GatewayScope,
): Imported {
  const { parent, spec } = listener;
  const { group = "", kind = "Secret", namespace = parent.namespace, name } = ref;
  if (group !== "" || kind !== "Secret") {
    const evidence = `${describeListener(listener)} names a certificate of kind ${quote(group ? `${group}/${kind}` : kind)}.`;
    return {
      isCovered: false,
      problem: new ConditionError("InvalidCertificateRef", evidence, "Name a Secret, with no group."),
    };
  }
  const refusal = missingGrant(parent, { group, kind, namespace, name }, context.view.gateways);
  if (refusal) {
    const { certificates, certificatesUnread } = context.live;
    const resourceId = secretReference(namespace, name);
    const wasImported = certificatesUnread !== undefined || certificates?.some((one) => hasResourceId(one, resourceId));
    if (refusal instanceof ConditionError) return { isCovered: false, problem: refusal, isRevoked: wasImported };
    // Grants cannot be read, so what was imported stays, and nothing more is.
    if (!wasImported) return { isCovered: false, problem: refusal };
    context.collector.certificates.set(resourceId, {
      kind: "keep",
      resourceId,
      owner: refOf(resolved.gateway),
      names: [],
    });
    return { reference: resourceId, isCovered: true, problem: refusal };
  }
  const use = {
    owner: resolved.gateway,
    tags: plan?.balancer.tags ?? {},
    type,
    hosts: spec.hostname ? [spec.hostname] : [],
  };
  const { reference, isUsable, problem, isNameless } = certificateOfSecret({ namespace, name }, use, context);
  return { reference, isCovered: isUsable, problem, isNameless };
}

/** Those that Ballast requests or imports for it. */
export function madeFor(listener: CheckedListener, scope: GatewayScope): Imported[] {
  const refs = scope.importsCertificates ? (listener.spec.tls?.certificateRefs ?? []) : [];
  const imports = refs.map((ref) => importOf(ref, listener, scope));
  const reference = attempt(() => requestOf(listener, scope));
  if (reference instanceof ProblemError) return [{ isCovered: false, problem: reference }, ...imports];
  return reference ? [{ reference, isCovered: true }, ...imports] : imports;
}

/** A host without a certificate is the problem of the route or listener that names it, and stops no other. */
function discover(
  listener: CheckedListener,
  { port, routes }: ResolvedPort,
  { context, room }: CertificateScope,
): ListenerCertificates & { readonly found: Certificate[] } {
  const { hostname } = listener.spec;
  const notFound = (host: string): ConditionError =>
    new ConditionError(
      "InvalidCertificateRef",
      noCertificateFor(host, context),
      `Request or import one, or ${nameOne}.`,
    );
  const own = hostname ? certificatesForHost(hostname, context) : [];
  const excesses = own.map(({ arn }) => room(port, [arn], listener));
  const [found, excess] = [own.filter((_, index) => !excesses[index]), excesses.find(isDefined)];
  for (const { route, hosts } of routes.filter(({ listeners }) => listeners.includes(listener))) {
    for (const host of hosts.filter(isDefined).filter((one) => one !== hostname && includesHost(hostname, one))) {
      const matches = certificatesForHost(host, context);
      const problem =
        matches.length === 0
          ? notFound(host)
          : room(
              port,
              matches.map(({ arn }) => arn),
            );
      if (problem) context.collector.warn(route, problem);
      else found.push(...matches);
    }
  }
  const ownCertificates = unique(found.map(({ arn }) => arn));
  if (found.length > 0 || excess) return { found, ownCertificates, isCovered: found.length > 0, problem: excess };
  const evidence = `${describeListener(listener)} has no hostname, and no route with one that ACM has a certificate for.`;
  const problem = hostname
    ? notFound(hostname)
    : new ConditionError("InvalidCertificateRef", evidence, `Give it or a route such a hostname, or ${nameOne}.`);
  return { found, isCovered: false, problem };
}

export const isForbidden = ({ problem, isCovered }: ListenerCertificates): boolean =>
  !isCovered && problem?.code === "RefNotPermitted";

interface OwnCertificates extends ListenerCertificates {
  readonly imports?: readonly Imported[];
  readonly found?: readonly Certificate[];
  /** ACM could not be asked. */
  readonly isUnread?: boolean;
}

function certificatesOfListener(
  listener: CheckedListener,
  onPort: ResolvedPort,
  isNamed: boolean,
  scope: CertificateScope,
): OwnCertificates {
  const imports = madeFor(listener, scope).map((one): Imported => {
    const problem = one.isCovered && one.reference && scope.room(onPort.port, [one.reference], listener);
    return problem ? { isCovered: false, problem } : one;
  });
  if (imports.length === 0 && !isNamed) {
    const outcome = attempt(() => discover(listener, onPort, scope));
    return outcome instanceof ProblemError ? { isCovered: true, problem: outcome, isUnread: true } : outcome;
  }
  const isCovered = (isNamed && !imports.some(isForbidden)) || imports.some((one) => one.isCovered);
  const ownCertificates = imports.flatMap(({ reference }) => reference ?? []);
  const references = isNamed ? undefined : ownCertificates;
  const faulty = imports.filter(({ problem }) => problem);
  // A certificate without a name could only be presented as the default, and a named one takes that place.
  const missed = faulty.find((one) => !(isNamed && one.isNameless && !one.isCovered));
  return {
    imports,
    isCovered,
    references,
    ownCertificates,
    problem: (missed ?? faulty[0])?.problem,
    isUnaffected: !missed,
  };
}

const importsOf = (all: readonly OwnCertificates[]): Imported[] => all.flatMap(({ imports = [] }) => imports);
const foundBy = (all: readonly OwnCertificates[]): Certificate[] => all.flatMap(({ found = [] }) => found);
const referencesOf = (all: readonly OwnCertificates[], isCovered: boolean): string[] =>
  importsOf(all).flatMap((one) => (one.isCovered === isCovered && one.reference) || []);

/**
 * @param named by the configuration
 * @throws ProblemError when what the port needs cannot be read, and it cannot stay as it is
 */
export function certificatesOnPort(
  onPort: ResolvedPort,
  named: readonly string[],
  scope: CertificateScope,
): PortCertificates {
  const live = scope.plan?.live?.listeners.find(
    ({ port, protocol }) => port === onPort.port && protocol === onPort.protocol,
  );
  scope.room(onPort.port, named);
  const listeners = new Map(
    onPort.listeners.map((one) => [one, certificatesOfListener(one, onPort, named.length > 0, scope)]),
  );
  const all = [...listeners.values()];
  const ofGateway = [...listeners].flatMap(([{ parent }, one]) => (parent.kind === "Gateway" ? one : []));
  const isAnyRevoked = importsOf(all).some(({ isRevoked }) => isRevoked);
  if (named.length + referencesOf(all, true).length + foundBy(all).length === 0) {
    // Only a grant that is taken back is a request to stop serving.
    const kept = live && !isAnyRevoked ? [live.defaultCertificate, ...live.certificates] : [];
    return { certificates: unique(kept.filter(isDefined)), listeners };
  }
  for (const [listener, { found, isUnread, problem, ownCertificates }] of listeners) {
    if (isUnread) throw problem;
    // With no host to find a certificate for, it makes do with the others'.
    if (found && !listener.spec.hostname) listeners.set(listener, { isCovered: true, ownCertificates });
  }
  // An unusable reference keeps old certificates, which must not include one whose grant is taken back.
  const inOrder = (some: readonly OwnCertificates[]): string[] => [
    ...referencesOf(some, true),
    // A discovered default stays, whichever listener it was found for, so that a takeover changes nothing.
    ...foundBy(all).flatMap(({ arn }) => (arn === live?.defaultCertificate ? arn : [])),
    ...inListenerOrder(foundBy(some), live),
    ...(isAnyRevoked ? [] : referencesOf(some, false)),
  ];
  return { certificates: unique([...named, ...inOrder(ofGateway), ...inOrder(all)]), listeners };
}
