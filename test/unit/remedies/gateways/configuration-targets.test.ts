// TargetGroupConfigurations that apply to nothing.
import { expect, onTestFinished } from "vitest";
import { reportDanglingReferences } from "../../../../src/balancing/stacks/dangling-references.ts";
import { describeProblem } from "../../../../src/changes/problem.ts";
import { groupConfiguration } from "../../../support/gateway-configurations.ts";
import { gateway, route, rule, to } from "../../../support/gateways.ts";
import { remedy } from "../../../support/remedies/index.ts";
import { balancerConfiguration, startGateways, withParameters } from "../../balancing/gateways/world.ts";

const checking = (targetReference?: object) =>
  groupConfiguration("checks", { healthCheckConfig: { healthCheckPath: "/up" } }, { targetReference });

function targetRemedy(code: string, title: string, target: object | undefined, says: RegExp, follow) {
  remedy(code, title, async () => {
    const edge = gateway("alb", ["HTTP:80"], withParameters());
    const site = route("site", [rule("/", { backendRefs: [to("web"), to("ledger")] })]);
    const world = await startGateways(balancerConfiguration({}), edge, site, checking(target));
    const life = new AbortController();
    onTestFinished(() => life.abort());
    const { reader, leader, problems } = world.process();
    void reportDanglingReferences(reader.deps, leader.reporter, life.signal);
    return {
      async printed() {
        for (let look = 0; look < 3; look++) await world.wait(5);
        const found = [...problems.values()].flat().find((one) => one.code === code);
        return found && describeProblem(found);
      },
      says,
      follow: ({ named }) => follow(world, ...named),
      works: () =>
        expect([...world.aws.elb.targetGroups.values()].map(({ healthCheck }) => healthCheck.path)).toContain("/up"),
    };
  });
}

const ineffectiveRemedy = targetRemedy.bind(undefined, "IneffectiveConfiguration");
const withKind = (world, kind) => world.apply(checking({ kind, name: "web" }));

ineffectiveRemedy("correct a target's name", { name: "webb" }, /or set name: (\w+) there/, (world, name) =>
  world.apply(checking({ name })),
);
ineffectiveRemedy("spell a target's kind", { kind: "service", name: "web" }, /Set kind: (\w+) there/, withKind);
ineffectiveRemedy("name a target's kind", { kind: "Gateway", name: "web" }, /set kind: (\w+) there/, withKind);
ineffectiveRemedy("create a target", { name: "ledger" }, /Create it, correct the name/, (world) =>
  world.addService("ledger"),
);
ineffectiveRemedy("name a target", undefined, /Set targetReference.name to a Service/, (world) =>
  world.apply(checking({ name: "web" })),
);
ineffectiveRemedy("make it the default", undefined, /name it in (\w+)/, (world, field) =>
  world.apply(balancerConfiguration({ [field]: { name: "checks" } })),
);
