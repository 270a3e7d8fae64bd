// The differences that docs/reference/compatibility.md lists. Any other is a failure, and so is one of these that is not seen.
import type { Finding } from "./outcome.ts";

export type Check = "upstream" | "restart" | "takeover" | "scratch" | "hand-back" | "lease";

interface KnownDifference {
  readonly scenario: string;
  readonly checks: readonly Check[];
  readonly text: RegExp;
  readonly why: string;
}

const rewrittenAlways = (scenario: string, text: RegExp, why: string): KnownDifference => ({
  scenario,
  checks: ["restart", "hand-back"],
  text,
  why,
});

const differing = (scenario: string, checks: readonly Check[], text: RegExp, why: string): KnownDifference => ({
  scenario,
  checks,
  text,
  why,
});

const underBallast: readonly Check[] = ["takeover", "scratch"];
const whenNew: readonly Check[] = ["scratch", "hand-back"];

const ofGateways: readonly KnownDifference[] = [
  rewrittenAlways("gw-oidc", /^ModifyRule .*authenticate-oidc/, "upstream rewrites an OIDC rule on every reconcile"),
  rewrittenAlways(
    "gw-mutual-tls",
    /^ModifyListener .*"Mode":"verify"/,
    "upstream rewrites a verifying listener without advertiseTrustStoreCaNames on every reconcile",
  ),
  differing(
    "gw-open-login",
    ["takeover"],
    /^Warning AuthenticationSkipped /,
    "a live rule that skips authentication is reported",
  ),
  differing(
    "gw-open-login",
    whenNew,
    /^(ModifyRule |Warning InvalidConfiguration )|listener 80, rule \d: actions|: loadBalancerArn/,
    "plain HTTP redirects where a route has authentication, or answers 500",
  ),
  differing(
    "gw-lists-alone",
    ["takeover"],
    /^Warning ChangeHeld /,
    "a group that is open beside its prefix lists is reported",
  ),
  differing(
    "gw-lists-alone",
    whenNew,
    /^AuthorizeSecurityGroupIngress |ManagedLBSecurityGroup: inbound/,
    "a new group admits only its prefix lists",
  ),
  differing("gw-lost-capacity", ["takeover"], /^Warning ChangeHeld /, "the capacity that upstream lost is held"),
  differing(
    "gw-lost-capacity",
    whenNew,
    /^ModifyCapacityReservation |: (capacity|addOns)\n/,
    "a new load balancer gets the capacity of merged configurations",
  ),
  differing(
    "gw-named-port",
    ["scratch"],
    /^TargetGroupBinding \S+\n|^target group .*: name\n/,
    "a named port's name is part of its target group's name",
  ),
  differing("gw-weights", ["scratch"], /: actions\n.*"Weight":7}]/, "a lone backend's weight is not sent"),
  differing(
    "gw-bad-backends",
    underBallast,
    /^Warning (RefNotPermitted|ReferenceNotFound) /,
    "a reference that leads nowhere is reported",
  ),
  differing(
    "gw-bad-backends",
    [...underBallast, "hand-back"],
    /^HTTPRoute \S+\/unconfigured: parents/,
    "a missing rule configuration is an unresolved reference",
  ),
  differing(
    "gw-bad-listeners",
    [...underBallast, "hand-back"],
    /^Warning InvalidListener |^Gateway \S+: listeners/,
    "an invalid listener is reported, a conflict first",
  ),
  differing(
    "gw-unknown-class",
    underBallast,
    /^Warning DeletionHeld /,
    "a Gateway whose class does not exist is reported",
  ),
  differing(
    "gw-foreign-class",
    ["takeover"],
    /^Warning DeletionHeld /,
    "the load balancer that upstream kept for a Gateway of another's class is reported",
  ),
  differing(
    "gw-foreign-class",
    ["scratch"],
    /^(load balancer|security group) [^\n:]+\n|^Gateway /,
    "a Gateway that moves to another's class gives its load balancer up",
  ),
  differing(
    "gw-dry-run",
    [...underBallast, "hand-back"],
    /^Warning Paused |^Gateway \S+: (conditions|listeners)|^HTTPRoute \S+: parents/,
    "a dry run's status says what is held",
  ),
];

const knownDifferences: readonly KnownDifference[] = [
  ...ofGateways,
  ...["issued-public", "issued-private", "issued-group", "issued-unused"].map((scenario) =>
    differing(
      scenario,
      ["scratch"],
      /^certificate .*: tags\n(.*\n)?.*"ballast\/requested"|^record \S+: ttl\n/,
      "a requested certificate and its validation records are marked as Ballast's",
    ),
  ),
  rewrittenAlways("oidc-login", /^ModifyRule .*authenticate-oidc/, "upstream rewrites an OIDC rule on every reconcile"),
  rewrittenAlways(
    "oidc-default",
    /^ModifyListener .*authenticate-oidc/,
    "upstream rewrites an OIDC default action on every reconcile",
  ),
  rewrittenAlways(
    "mutual-tls",
    /^ModifyListener .*"passthrough"/,
    "upstream rewrites a passthrough listener on every reconcile",
  ),
  ...["oidc-login", "jwt-validation"].flatMap((scenario): KnownDifference[] => [
    {
      scenario,
      checks: ["takeover"],
      text: /^Warning AuthenticationSkipped /,
      why: "a live rule that skips authentication is reported",
    },
    {
      scenario,
      checks: ["scratch", "hand-back"],
      text: /^ModifyRule (?!.*authenticate-oidc)|listener 80, rule 1: actions/,
      why: "plain HTTP redirects where a route has authentication",
    },
  ]),
  {
    scenario: "repeated-values",
    checks: ["scratch", "hand-back"],
    text: /^ModifyRule |rule 1: conditions/,
    why: "a condition's repeated value is sent once",
  },
  {
    scenario: "nlb-upper-case",
    checks: ["takeover"],
    text: /^Warning ChangeHeld /,
    why: "the new reading of SSL is held on a live load balancer",
  },
  {
    scenario: "nlb-upper-case",
    checks: ["scratch", "hand-back"],
    text: /^(\w+TargetGroup|\w+Targets|ModifyListener|TargetGroupBinding) |^target group .*: (name|protocol)\n/,
    why: "the backend protocol SSL means TLS on a new load balancer",
  },
  ...["moved-rules", "joined-group", "left-group", "gw-edited"].map((scenario) =>
    differing(
      scenario,
      whenNew,
      /^AddTags .*, rule \d"\],"Tags":\[{"Key":"[\w.]+\/resource","Value":"80:\d"}\]}$|, rule \d: tags\n.*?({.*"80:)\d(.*)\n.*\1\d\2$/,
      "a renumbered rule is not retagged",
    ),
  ),
  {
    scenario: "dropped-settings",
    checks: ["scratch"],
    text: /LoadBalancer: attributes\n.*"600"}\n.*"60"}$/,
    why: "a dropped attribute returns to its default",
  },
  {
    scenario: "new-scheme",
    checks: ["scratch"],
    text: /^TargetGroupBinding \S+\n|^target group .*: name\n/,
    why: "a replacement has target groups of its own",
  },
];

export interface ClassifiedFindings {
  readonly unexpected: Finding[];
  readonly listed: Finding[];
}

export function classifyFindings(
  check: Check,
  scenarios: readonly string[],
  findings: readonly Finding[],
): ClassifiedFindings {
  const due = knownDifferences.filter(({ scenario, checks }) => checks.includes(check) && scenarios.includes(scenario));
  const covers = (difference: KnownDifference, { scenario, text }: Finding) =>
    difference.scenario === scenario && difference.text.test(text);
  const unseen = due.filter((difference) => !findings.some((finding) => covers(difference, finding)));
  return {
    unexpected: [
      ...findings.filter((finding) => !due.some((difference) => covers(difference, finding))),
      ...unseen.map(({ scenario, why }) => ({ scenario, text: `This is listed, but was not seen: ${why}` })),
    ],
    listed: due
      .filter((difference) => !unseen.includes(difference))
      .map(({ scenario, why }) => ({ scenario, text: why })),
  };
}
