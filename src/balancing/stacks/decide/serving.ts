// What keeps a load balancer from serving although it matches its objects, or while its repair is held.

import { transportsOf } from "../../../api/binding.ts";
import { type ObjectRef, refOf } from "../../../api/ref.ts";
import { formatTime } from "../../../api/time.ts";
import { describeChange } from "../../../changes/change.ts";
import type { Problem, ProblemDetails } from "../../../changes/problem.ts";
import { unique } from "../../../common/collections.ts";
import { command } from "../../../common/command.ts";
import { clauseOf, listInWords } from "../../../common/text.ts";
import { protectionNote } from "../../diff/pairing.ts";
import type { Step, Wait } from "../../diff/step.ts";
import { type CertificateState, coversHost } from "../../model/facts.ts";
import type { LiveBalancer, LiveListener } from "../../model/live.ts";
import { memberKey } from "../../model/objects.ts";
import { wordingOf } from "../../model/wording.ts";
import type { StackSnapshot } from "./snapshot.ts";

const expiryWarningMs = 14 * 24 * 3_600_000;

const onEach = (owners: readonly ObjectRef[], details: ProblemDetails): Problem[] =>
  [...new Map(owners.map((owner) => [memberKey(owner), owner])).values()].map((owner) => ({
    ...details,
    subject: refOf(owner),
  }));

function impaired({ state, stateReason, name }: LiveBalancer): ProblemDetails | undefined {
  if (state !== "active_impaired") return undefined;
  return {
    code: "LoadBalancerImpaired",
    evidence: `Load balancer ${name} routes traffic, but AWS cannot scale it${stateReason ? `: ${clauseOf(stateReason)}` : ""}.`,
    remedy: "Give each of its subnets at least eight free addresses, or name other subnets.",
  };
}

/** AWS usually takes two to four minutes. */
const longestProvisioningMs = 900_000;

function stalled(balancer: LiveBalancer, { nowMs }: StackSnapshot): ProblemDetails | undefined {
  const { name, arn, provisioningSince } = balancer;
  if (nowMs - (provisioningSince ?? nowMs) < longestProvisioningMs) return undefined;
  return {
    code: "Provisioning",
    evidence: `Load balancer ${name} has been provisioning for over 15 minutes, and takes no requests.`,
    remedy: [
      `${protectionNote(balancer)}Wait, or delete it so that Ballast makes another: `,
      command("aws", "elbv2", "delete-load-balancer", "--load-balancer-arn", arn),
    ],
  };
}

/** Ballast keeps its own group open, so this is about the user's. One closed port may be meant, but not all. */
function closed(balancer: LiveBalancer, { servingFacts, stack }: StackSnapshot): ProblemDetails | undefined {
  const { securityGroups, listeners, privateLinkInboundRules, name } = balancer;
  const groups = securityGroups.map((id) => servingFacts.inbound.get(id));
  const ports = listeners.flatMap(({ port, protocol }) =>
    transportsOf[protocol].map((one) => ({ port, protocol: one.toLowerCase() })),
  );
  const isOpen = groups.some(
    (rules) =>
      !rules ||
      rules.some((rule) =>
        ports.some(
          ({ port, protocol }) =>
            rule.protocol === "-1" || (rule.protocol === protocol && rule.fromPort <= port && port <= rule.toPort),
        ),
      ),
  );
  if (isOpen || groups.length === 0 || ports.length === 0 || privateLinkInboundRules === "off") return undefined;
  const numbers = listInWords(
    unique(ports.map(({ port }) => port))
      .sort((a, b) => a - b)
      .map(String),
    "or",
  );
  return {
    code: "ListenersUnreachable",
    evidence: `No client can reach load balancer ${name}: no rule of security group ${listInWords(securityGroups.toSorted(), "or")} admits port ${numbers}.`,
    remedy: `Add an inbound rule for your clients, or remove ${wordingOf[stack.source].securityGroups} so that Ballast manages a group.`,
  };
}

/** In a group, only the members that have a route for one of these names. */
function usersOf(
  names: readonly string[],
  { port }: LiveListener,
  { translation, subjects }: StackSnapshot,
): readonly ObjectRef[] {
  const desired = translation.desired?.balancers.flatMap(({ listeners }) => listeners).find((one) => one.port === port);
  if (!desired || desired.rules.length === 0) return subjects;
  const concerned = desired.rules.filter(({ conditions }) =>
    conditions.every(
      (one) => one.field !== "host-header" || one.regex || one.values.some((host) => coversHost(names, host)),
    ),
  );
  return [...concerned.map(({ owner }) => owner), ...(desired.defaultOwner ? [desired.defaultOwner] : [])];
}

/** A listener prefers a valid certificate, so one that has a successor beside it does no harm. */
function certificateProblems(listener: LiveListener, snapshot: StackSnapshot): Problem[] {
  const { nowMs, servingFacts } = snapshot;
  const attached = unique([listener.defaultCertificate ?? "", ...listener.certificates]).flatMap(
    (arn) => servingFacts.certificates.get(arn) ?? [],
  );
  const isOver = ({ status, expiresAt = Infinity }: CertificateState): boolean =>
    ["EXPIRED", "REVOKED"].includes(status) || expiresAt <= nowMs;
  const endsSoon = ({ issuedAt = 0, expiresAt = Infinity }: CertificateState): boolean =>
    expiresAt - nowMs < Math.min(expiryWarningMs, (expiresAt - issuedAt) / 5);
  return attached
    .filter((one) => isOver(one) || endsSoon(one))
    .flatMap((certificate) => {
      const better = attached
        .filter((one) => !isOver(one) && (isOver(certificate) || !endsSoon(one)))
        .flatMap(({ names }) => names);
      const names = certificate.names.filter((name) => !coversHost(better, name));
      if (names.length === 0) return [];
      const { arn, status, expiresAt } = certificate;
      const day = expiresAt === undefined ? "" : ` on ${formatTime(expiresAt).slice(0, 10)}`;
      const fate = status === "REVOKED" ? "has been revoked" : `${isOver(certificate) ? "expired" : "expires"}${day}`;
      return onEach(usersOf(names, listener, snapshot), {
        code: isOver(certificate) ? "CertificateExpired" : "CertificateExpiring",
        evidence: `The certificate for ${listInWords(names, "and", 3)} on port ${listener.port} ${fate}.`,
        remedy: [
          "Renew it, import it again, or name another. ACM says why it has not renewed one of its own: ",
          command("aws", "acm", "describe-certificate", "--certificate-arn", arn),
        ],
      });
    });
}

export function servingProblems(snapshot: StackSnapshot): Problem[] {
  if (snapshot.translation.members.length === 0) return [];
  return snapshot.live.balancers.flatMap((balancer) => [
    ...[impaired(balancer), stalled(balancer, snapshot), closed(balancer, snapshot)].flatMap((details) =>
      details ? onEach(snapshot.subjects, details) : [],
    ),
    ...balancer.listeners.flatMap((listener) => certificateProblems(listener, snapshot)),
  ]);
}

/** For drift that is not repaired: what someone has deleted, and requests need. */
export function missingRouteProblems(held: readonly Step[], { remedy }: Wait, { subjects }: StackSnapshot): Problem[] {
  const missing = held.filter(({ write }) =>
    /^(Create(LoadBalancer|Listener|Rule)|AuthorizeSecurityGroupIngress)$/.test(write.operation),
  );
  const evidence = `Requests fail, because someone has deleted what they need in AWS, and Ballast may not ${listInWords(missing.map(describeChange), "or", 2)}.`;
  return onEach(
    missing.flatMap(({ owner }) => owner ?? subjects),
    { code: "RouteMissing", evidence, remedy },
  );
}
