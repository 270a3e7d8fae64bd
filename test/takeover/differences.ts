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

const knownDifferences: readonly KnownDifference[] = [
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
