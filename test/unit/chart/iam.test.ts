import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { certificatePermissions, permissions } from "../../../src/aws/permissions.ts";
import { packagePath } from "../../../src/common/package-path.ts";
import { controllerNames } from "../../../src/settings/controllers.ts";
import { policies } from "../../support/chart.ts";
import { stockPolicy } from "../../support/groups.ts";
import { stockLoadBalancerPolicy } from "../../support/stock-policy.ts";

/** Whose role makes the calls of the files under each path. The first match counts. */
const roleOfFolder = {
  "balancing/cloud/certificate-": "certificates",
  "balancing/cloud/route53.ts": "certificates",
  "balancing/": "load-balancers",
  "aws/vpc.ts": "load-balancers",
  "aws/elb.ts": "that of whoever imports it",
  "scaling/": "autoscaler",
  // Only sts:AssumeRole, which users allow for the roles that their bindings name.
  "aws/clients.ts": "the user's choice",
  "diagnosis/": "the user's own",
  "cli/": "the user's own",
};
const prefixOfPackage = {
  "route-53": "route53",
  "auto-scaling": "autoscaling",
  "elastic-load-balancing-v2": "elasticloadbalancing",
};

/** The reads of aws/elb.ts, which both controllers make. */
const sharedReads = { balancersBy: "DescribeLoadBalancers", targetGroupsBy: "DescribeTargetGroups" };

function sharedActionsIn(source: string): string[] {
  const names = /^import \{([^}]*)\} from "[./]*aws\/elb\.ts";/m.exec(source)?.[1]?.match(/\w+/g) ?? [];
  return names.filter((name) => name in sharedReads).map((name) => `elasticloadbalancing:${sharedReads[name]}`);
}

function actionsIn(source: string): string[] {
  const imports = source.matchAll(/^import (?:\{([^}]*)\}|\* as (\w+)) from "@aws-sdk\/client-([\w-]+)";/gm);
  return [...imports].flatMap(([, named, alias, name]) => {
    const uses = named ?? source.match(new RegExp(`\\b${alias}\\.\\w+`, "g"))?.join(" ") ?? "";
    const operations = [...uses.matchAll(/\b(?:(\w+)Command|paginate(\w+))\b/g)];
    return operations.map(([, command, paged]) => `${prefixOfPackage[name] ?? name}:${command ?? paged}`);
  });
}

const calls = readdirSync(packagePath("src"), { recursive: true, encoding: "utf8" })
  .filter((file) => file.endsWith(".ts"))
  .flatMap((file) => {
    const role = Object.entries(roleOfFolder).find(([folder]) => file.startsWith(folder))?.[1];
    const source = readFileSync(packagePath("src", file), "utf8");
    return [...actionsIn(source), ...sharedActionsIn(source)].map((action) => ({ file, role, action }));
  });
const sorted = (actions: string[]) => [...new Set(actions)].sort();
const granted = (policy) => sorted(policy.Statement.flatMap(({ Action }) => Action));

test("every file that calls AWS is known to do so under some role", () => {
  expect(calls.filter(({ role }) => !role)).toEqual([]);
});

describe.each(controllerNames)("%s", (role) => {
  const listed = (isWanted: (need: string) => boolean) =>
    sorted(permissions[role].filter(({ need }) => isWanted(need)).flatMap(({ actions }) => actions));

  test("the listed permissions are exactly the operations that the code calls", () => {
    const called = sorted(calls.filter((call) => call.role === role).map(({ action }) => action));
    expect(listed((need) => need !== "indirect")).toEqual(called);
  });

  test("the policy grants exactly those, and what AWS checks on their behalf", () => {
    expect(granted(policies[role])).toEqual(listed(() => true));
  });

  test("the policy fits IAM's size limit, and names no partition", () => {
    const text = JSON.stringify(policies[role]);
    expect(text.length).toBeLessThanOrEqual(6144);
    expect(text).not.toMatch(/arn:aws/);
  });

  test("upstream's policy lacks nothing essential, and the manual names all that it does lack", () => {
    const stock = granted(role === "autoscaler" ? stockPolicy() : stockLoadBalancerPolicy);
    const lacks = (action: string) => !stock.includes(action);
    expect(listed((need) => need === "always").filter(lacks)).toEqual([]);
    const manual = readFileSync(packagePath("docs", "reference", "compatibility.md"), "utf8");
    expect(listed(() => true).filter((action) => lacks(action) && !manual.includes(`\`${action}\``))).toEqual([]);
  });
});

test("the policy for certificates grants exactly what they need beyond the load balancers' policy", () => {
  const policy = JSON.parse(readFileSync(packagePath("charts", "ballast", "iam", "certificates.json"), "utf8"));
  const rows = Object.values(certificatePermissions).flat();
  const called = calls.filter(({ role }) => role === "certificates").map(({ action }) => action);
  const further = called.filter((action) => !granted(policies["load-balancers"]).includes(action));
  expect(sorted(rows.flatMap(({ need, actions }) => (need === "indirect" ? [] : actions)))).toEqual(sorted(further));
  expect(granted(policy)).toEqual(sorted(rows.flatMap(({ actions }) => actions)));
  expect(JSON.stringify(policy)).not.toMatch(/arn:aws/);
});
