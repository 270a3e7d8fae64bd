// Who made a call. AWS fills in the identity and the source address, but the caller chooses the user agent.
import type { Program } from "../session/installations.ts";
import type { TrailRecord } from "./records.ts";

/** A field that AWS fills in, and that tells a service's own calls from everyone else's. */
export interface CallerEvidence {
  readonly path: readonly string[];
  readonly value: string;
}

export interface Caller {
  readonly kind: "elastic-load-balancing" | "auto-scaling" | "aws-service" | Program | "someone-else" | "unknown";
  readonly name: string;
  /** `claimed` rests on the user agent alone. */
  readonly certainty: "shown" | "likely" | "claimed";
  /** Sentences. */
  readonly evidence: readonly string[];
  /** The role and the user agent disagree on whether a controller made the call. */
  readonly isSuspect?: boolean;
  readonly mark?: CallerEvidence;
}

export interface KnownRole {
  readonly program: Program;
  readonly arn: string;
}

const programNames: Readonly<Record<Program, string>> = {
  ballast: "Ballast",
  "aws-load-balancer-controller": "the AWS Load Balancer Controller",
  "cluster-autoscaler": "the Cluster Autoscaler",
};

const agents: readonly (readonly [Program, RegExp])[] = [
  ["ballast", /(^|\s)app[/#]ballast(\s|$)/],
  ["aws-load-balancer-controller", /(^|\s)elbv2\.k8s\.aws\//],
  ["cluster-autoscaler", /(^|\s)cluster-autoscaler\//],
];

const services = [
  { host: "elasticloadbalancing", kind: "elastic-load-balancing", name: "Elastic Load Balancing" },
  { host: "autoscaling", kind: "auto-scaling", name: "Auto Scaling" },
] as const;

function serviceAt(host: string): Pick<Caller, "kind" | "name"> {
  const known = services.find((one) => host.replace(/\.cn$/, "") === `${one.host}.amazonaws.com`);
  return known ? { kind: known.kind, name: known.name } : { kind: "aws-service", name: `the AWS service ${host}` };
}

const isServiceHost = (text: string | undefined): text is string => /^[\w.-]+\.amazonaws\.com(\.cn)?$/.test(text ?? "");

function serviceOf(record: TrailRecord): Caller | undefined {
  const { identityType, invokedBy, linkedService, roleName, sourceAddress, principal } = record;
  const itself = (
    host: string,
    certainty: Caller["certainty"],
    fact: string,
    mark: CallerEvidence | undefined,
  ): Caller => {
    const { kind, name } = serviceAt(host);
    return { kind, name: `${name} itself`, certainty, evidence: [fact], mark };
  };
  const isOwnIdentity = identityType === "AWSService" || linkedService || roleName?.startsWith("AWSServiceRoleFor");
  const host = [invokedBy, sourceAddress].find(isServiceHost);
  const path = host === invokedBy ? ["userIdentity", "invokedBy"] : ["sourceIPAddress"];
  const fact = `${path.join(".")} is ${host}, and only AWS fills that in.`;
  if (host && (isOwnIdentity || !identityType)) {
    return itself(host, isOwnIdentity ? "shown" : "likely", fact, { path, value: host });
  }
  if (linkedService) {
    const issuer = ["userIdentity", "sessionContext", "sessionIssuer", "userName"];
    const mark = roleName ? { path: issuer, value: roleName } : undefined;
    return itself(linkedService, "shown", `The role is linked to ${linkedService}, which alone can assume it.`, mark);
  }
  if (host) {
    const name = `${principal ?? "someone"}, through ${serviceAt(host).name}`;
    const evidence = [
      fact,
      "The credentials are not the service's own, so it may have acted on that caller's request.",
    ];
    return { kind: "someone-else", name, certainty: "shown", evidence };
  }
  if (identityType !== "AWSService") return undefined;
  const evidence = ["userIdentity.type is AWSService, and the record does not say which."];
  return { kind: "aws-service", name: "an AWS service", certainty: "shown", evidence };
}

function isRole({ roleName, account }: TrailRecord, { arn }: KnownRole): boolean {
  return roleName === arn.slice(arn.lastIndexOf("/") + 1) && (account === undefined || account === arn.split(":")[4]);
}

function claimant(record: TrailRecord, program: Program, roles: readonly KnownRole[]): Caller {
  const base = { kind: program, name: programNames[program] };
  const claim = `The user agent is that of ${base.name}.`;
  const own = roles.filter((role) => role.program === program);
  if (own.some((role) => isRole(record, role))) {
    return { ...base, certainty: "shown", evidence: [claim, `${record.roleName} is its role in this cluster.`] };
  }
  const caller = record.roleName ?? (record.identityType === "AssumedRole" ? undefined : record.identityType);
  if (own[0] && caller) {
    const evidence = [
      claim,
      `But in this cluster it runs as ${own[0].arn}, and the caller is ${record.principal ?? caller}.`,
    ];
    return { ...base, certainty: "claimed", evidence, isSuspect: true };
  }
  return {
    ...base,
    certainty: "claimed",
    evidence: [claim, "Any caller can send that, and the role was not compared."],
  };
}

/** @param roles those of the cluster's controllers, where they are known */
export function callerOf(record: TrailRecord, roles: readonly KnownRole[] = []): Caller {
  const { userAgent, principal, identityType, sourceAddress } = record;
  const service = serviceOf(record);
  if (service) return service;
  const [program] = agents.find(([, pattern]) => pattern.test(userAgent ?? "")) ?? [];
  if (program) return claimant(record, program, roles);
  const role = roles.find((one) => isRole(record, one));
  const ofRole = role ? [`${record.roleName} is the role of ${programNames[role.program]} in this cluster.`] : [];
  if (role && !userAgent) {
    const evidence = [...ofRole, "The user agent is missing or redacted."];
    return { kind: role.program, name: programNames[role.program], certainty: "likely", evidence };
  }
  if (!userAgent && (!identityType || identityType === "AssumedRole")) {
    const evidence = [
      "The user agent is missing or redacted, and the rest does not tell a controller from anyone else.",
    ];
    return {
      kind: "unknown",
      name: principal ?? "a caller that the record does not name",
      certainty: "shown",
      evidence,
    };
  }
  const evidence = [
    ...(identityType ? [`userIdentity.type is ${identityType}.`] : []),
    ...(sourceAddress ? [`The call came from ${sourceAddress}.`] : []),
    ...(userAgent ? [`The user agent is no controller's: ${userAgent.slice(0, 100)}`] : []),
    ...ofRole,
  ];
  const name = principal ?? "someone else";
  return { kind: "someone-else", name, certainty: "shown", evidence, isSuspect: role !== undefined };
}
