import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { instanceIdOf } from "../../../src/api/provider-id.ts";
import { UserError } from "../../../src/common/errors.ts";
import { namedGroup, tagTests } from "../../../src/scaling/groups/decide/discovery.ts";
import { maxPodsIn } from "../../../src/scaling/groups/decide/estimate.ts";
import { classifyFailure, zoneOfActivity } from "../../../src/scaling/groups/decide/failures.ts";
import { readTemplateTags } from "../../../src/scaling/groups/decide/tags.ts";
import { checkGroupFlags, groupFlags } from "../../../src/scaling/groups/index.ts";
import { splitCommandLine } from "../../../src/settings/command-line.ts";
import { templateTag } from "../../support/groups.ts";

const seeded = { seed: 20_260_101, numRuns: 300 };
const read = (key: string, value: string) => readTemplateTags({ [templateTag + key]: value });
const word = fc.stringMatching(/^[a-z0-9]([a-zA-Z0-9_.-]{0,10}[a-z0-9])?$/);
const name = fc.tuple(fc.constantFrom("", "example.com/"), word).map((parts) => parts.join(""));

describe("template tags", () => {
  test("give the same taint in every spelling that people use", () => {
    const effects = [
      ["NoSchedule", "NO_SCHEDULE"],
      ["NoExecute", "noexecute"],
      ["PreferNoSchedule", "PREFER_NO_SCHEDULE"],
    ];
    const property = fc.property(name, word, fc.constantFrom(...effects), (key, value, [effect, other]) => {
      for (const text of [`${value}:${effect}`, `${key}=${value}:${other}`, ` "${value}: ${effect}"\n`]) {
        expect(read(`taint/${key}`, text).taints).toEqual([{ key, value, effect }]);
      }
      for (const text of [effect, `:${effect}`]) expect(read(`taint/${key}`, text).taints).toEqual([{ key, effect }]);
    });
    fc.assert(property, seeded);
  });

  test("are each either used or reported, whatever they hold, and never harm their neighbours", () => {
    const key = fc.oneof(name, fc.string(), fc.constantFrom("__proto__", "constructor", "cpu", "memory"));
    const value = fc.oneof(word, fc.string({ unit: "binary" }), fc.constantFrom("1e400", "-1", "2Gi", "a:NoSchedule"));
    const kind = fc.constantFrom("label", "taint", "resources", "labels", "constructor");
    const property = fc.property(kind, key, value, (kind, key, value) => {
      const tags = { [`${templateTag}${kind}/${key}`]: value, [`${templateTag}label/Sound.example`]: "yes" };
      const { labels, taints, resources, bad } = readTemplateTags(tags);
      expect(labels["Sound.example"]).toBe("yes");
      expect(Object.keys(labels).length + taints.length + Object.keys(resources).length + bad.length).toBe(2);
      expect(Object.values(resources).every((amount) => Number.isSafeInteger(amount) && amount >= 0)).toBe(true);
    });
    fc.assert(property, seeded);
  });

  test("give resources in the scheduler's units", () => {
    expect(read("resources/cpu", "1.5").resources).toEqual({ cpu: 1500 });
    expect(read("resources/ephemeral-storage", "100G").resources).toEqual({ "ephemeral-storage": 1e11 });
  });

  test.each([
    ["taint/dedicated", "batch", /is not a value and an effect/],
    ["taint/dedicated", "batch:Never", /is not a value and an effect/],
    ["label/team", "a team", /is not a label value/],
    ["labels/team", "shop", /Did you mean label\?/],
    ["resources/ephemeral-storage", "100", /Give it a unit/],
    ["resources/memory", "16GB", /is not a quantity/],
    ["autoscaling-options/scale-down-unneeded-time", "1m", /Did you mean scaledownunneededtime\?/],
    ["autoscaling-options/maxnodestartuptime", "5", /is not a duration/],
  ])("refuse %s=%s", (key, value, message) => {
    expect(read(key, value).bad.map(({ error }) => error.message)).toEqual([expect.stringMatching(message)]);
  });
});

describe("discovery flags", () => {
  test("read back whatever was written", () => {
    const tests = fc.array(fc.record({ key: name, value: fc.option(word, { nil: undefined }) }), { minLength: 1 });
    const property = fc.property(tests, fc.nat(50), fc.nat(50), name, (tests, minSize, more, name) => {
      const spec = tests.map(({ key, value }) => (value ? `${key}=${value}` : key)).join(", ");
      expect(tagTests.parse(`asg:tag=${spec},`)).toEqual(tests);
      const maxSize = minSize + more;
      const arn = `arn:aws:autoscaling:us-west-2:1:autoScalingGroup:1:autoScalingGroupName/${name}`;
      for (const text of [name, arn]) {
        expect(namedGroup.parse(`${minSize}:${maxSize}:${text}`)).toEqual({ name, minSize, maxSize });
      }
    });
    fc.assert(property, seeded);
  });

  const check = (...args: string[]) => checkGroupFlags(splitCommandLine(args, [groupFlags]).flags);

  test("say whether any group is asked for", () => {
    expect([check("--cloud-provider=aws"), check("--nodes=0:1:a", "--nodes=0:1:a")]).toEqual([false, true]);
  });

  test.each([
    [["--nodes=general"], /MIN:MAX:NAME/],
    [["--nodes=5:1:general"], /minimum above its maximum/],
    [["--nodes=0:1:a", "--nodes=0:2:a"], /two different bounds/],
    [["--node-group-auto-discovery=mig:namePrefix=a"], /names no tag/],
    [["--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/<YOUR CLUSTER NAME>"], /placeholder/],
    [["--node-group-auto-discovery=asg:tag=a=1", "--node-group-auto-discovery=asg:tag=a=2"], /match every tag/],
    [["--cloud-provider=gce"], /Write aws/],
  ])("refuse %j", (args, message) => {
    expect(() => check(...args)).toThrow(UserError);
    expect(() => check(...args)).toThrow(message);
  });
});

test.each([
  ["aws:///us-west-2a/i-0abc", "i-0abc"],
  ["aws:////i-0abc", "i-0abc"],
  ["aws:///us-west-2a/i-0abc/extra", "i-0abc"],
  ["aws:///us-west-2a/0123456789-abcdef/fargate-ip-10-0-0-1.us-west-2.compute.internal", undefined],
  ["eks-hybrid:///us-west-2/cluster/mi-0abc", undefined],
])("the provider ID %s names the instance %s", (providerId, id) => {
  expect(instanceIdOf(providerId)).toBe(id);
});

test.each([
  ["/etc/eks/bootstrap.sh c --use-max-pods false --kubelet-extra-args '--max-pods=110'", 110],
  ['{"kubelet": {"config": {"maxPods": 58}}}', 58],
  ['[settings.kubernetes]\n"max-pods" = 17', 17],
  ["# --max-pods=20\nbootstrap.sh --use-max-pods 0 --kubelet-extra-args --max-pods=$PODS", undefined],
])("the pod limit in %j is %s", (userData, pods) => {
  expect(maxPodsIn(userData)).toBe(pods);
});

test("a failure is placed in the zone that was asked for, and not in one that its message recommends", () => {
  const message =
    "We currently do not have sufficient m5.large capacity in the Availability Zone you requested (us-west-2b). Choose us-west-2a.";
  const zone = zoneOfActivity("", message, ["us-west-2a", "us-west-2b"]);
  expect(classifyFailure(message, zone)).toMatchObject({ kind: "capacity", zone: "us-west-2b" });
  expect(classifyFailure("The security group does not exist.", undefined).kind).toBe("configuration");
});
