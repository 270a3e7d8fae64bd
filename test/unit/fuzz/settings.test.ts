import fc from "fast-check";
import { expect, test } from "vitest";
import { parseQuantity } from "../../../src/api/quantity.ts";
import { formatTime, parseTime } from "../../../src/api/time.ts";
import { proxyRules } from "../../../src/aws/proxy.ts";
import { controllers } from "../../../src/cli/controllers.ts";
import { UserError } from "../../../src/common/errors.ts";
import { parseTarget } from "../../../src/diagnosis/explain/target.ts";
import { controllerTables, readArguments } from "../../../src/diagnosis/session/flags.ts";
import { readInvocation } from "../../../src/runtime/invocation.ts";
import { readTemplateTags, templatePrefix } from "../../../src/scaling/groups/decide/tags.ts";
import { Priorities } from "../../../src/scaling/up/decide/priorities.ts";
import { splitCommandLine } from "../../../src/settings/command-line.ts";
import { duration, InvalidValue } from "../../../src/settings/parsers.ts";
import { damaged, noise, outcomeOf, runs } from "../../support/fuzz.ts";

const flags = controllerTables.flatMap((table) => Object.entries(table));
const values = [
  ...["true", "10", "0.5", "1h30m", "a=1,b=2", "a,b", ":8080", "0:10:general", "nvidia:0:16", "1000:60,0:30"],
  ...["asg:tag=a=b,c", "EC2:^Describe=1.5:10", "EC2=http://127.0.0.1:1", "arn:aws:sqs:us-west-2:111122223333:notices"],
];

test("every flag gives a value, or a refusal with a cause and a remedy", () => {
  for (const [name, flag] of flags) {
    const fitting = values.filter((value) => !outcomeOf(InvalidValue, () => flag.read([value])).refusal);
    const given = fc.array(fc.oneof(noise, damaged([flag.fallback ?? "", ...fitting])), { minLength: 1, maxLength: 2 });
    const law = fc.property(fc.constant(name), given, (_, typed) => {
      const { value, refusal } = outcomeOf(InvalidValue, () => flag.read(typed));
      return refusal
        ? refusal.fault !== "" && refusal.remedy !== ""
        : typeof value !== "number" || Number.isFinite(value);
    });
    fc.assert(law, runs(8));
  }
});

test("any command line is accepted or refused, and a container's is always read", () => {
  const names = flags.map(([name]) => `--${name}`);
  const argument = fc.oneof(
    damaged(names),
    damaged(values),
    damaged(["--feature-gates=WeightedTargetGroups=false", "--controllers=autoscaler"]),
    fc.tuple(fc.constantFrom(...names), damaged(values)).map((parts) => parts.join("=")),
  );
  const law = fc.property(fc.array(argument, { maxLength: 3 }), (args) => {
    const { refusal } = outcomeOf(UserError, () => readInvocation(args, controllers));
    const { ignored } = readArguments(args, () => undefined);
    return (refusal?.message.length ?? 0) < 2000 && ignored.every(({ reason }) => reason !== "");
  });
  fc.assert(law, runs(60));
});

test("a value reaches its flag unchanged, in each spelling", () => {
  const law = fc.property(fc.string({ unit: "binary" }), (value) => {
    const apart = value.startsWith("--") ? [] : [["--cluster-name", value]];
    for (const args of [[`--cluster-name=${value}`], [`-cluster_name=${value}`], ...apart]) {
      expect([...splitCommandLine(args, controllerTables).flags]).toEqual([["cluster-name", [value]]]);
    }
  });
  fc.assert(law, runs(30));
});

test("a duration is the sum of its parts, in any order and with fractions", () => {
  const nanos = { ns: 1, us: 1e3, "\u00b5s": 1e3, ms: 1e6, s: 1e9, m: 6e10, h: 36e11 };
  const part = fc.tuple(fc.nat(4000), fc.constantFrom(...Object.entries(nanos)));
  const law = fc.property(fc.array(part, { minLength: 1, maxLength: 4 }), (parts) => {
    const text = parts.map(([quarters, [unit]]) => `${quarters / 4}${unit}`).join("");
    const expected = parts.reduce((sum, [quarters, [, size]]) => sum + (quarters / 4) * size, 0) / 1e6;
    return Math.abs(duration.parse(text) - expected) <= expected * 1e-12;
  });
  fc.assert(law, runs(100));
});

test("a duration that is read can be added to the present", () => {
  const law = fc.property(damaged(["1h30m", "2562047h", "9999999999h"]), (text) => {
    const { value = 0 } = outcomeOf(InvalidValue, () => duration.parse(text));
    return parseTime(formatTime(Date.now() + value)) !== undefined;
  });
  fc.assert(law, runs(50));
});

test("a quantity that is read can be written in billionths and read again", () => {
  const law = fc.property(damaged(["250m", "1.5Gi", "-12e6", "7Ei", ".1n", "100"]), (text) => {
    const nanos = parseQuantity(text);
    return nanos === undefined || parseQuantity(`${nanos}n`) === nanos;
  });
  fc.assert(law, runs(200));
});

test("a time comes back as it was written, and a damaged one is a time or nothing", () => {
  const law = fc.property(fc.nat(2 ** 32), damaged(["2026-02-28T23:59:59.5+01:00"]), (seconds, text) => {
    return parseTime(formatTime(seconds * 1000)) === seconds * 1000 && !Number.isNaN(parseTime(text));
  });
  fc.assert(law, runs(200));
});

test("each template tag is either read or named as bad", () => {
  const tag = fc.constantFrom(
    ["label/example.com/team", "web"],
    ["taint/gpu", "true:NoSchedule"],
    ["resources/memory", "16Gi"],
    ["autoscaling-options/maxnodeprovisiontime", "5m"],
  );
  const law = fc.property(
    tag.chain(([key, value]) => fc.tuple(damaged([key]), damaged([value]))),
    ([key, value]) => {
      const { labels, taints, resources, options, bad } = readTemplateTags({ [templatePrefix + key]: value });
      return [labels, taints, resources, options, bad].flatMap(Object.values).length === 1;
    },
  );
  fc.assert(law, runs(200));
});

test("damaged priorities give a tier or none, and one-line faults", () => {
  const examples = ["10:\n  - .*spot.*\n  - &a '^(a|b){2}$'\n50: [*a, '(?i)GPU\\d+']\n", '{"1": [".*"]}'];
  const law = fc.property(damaged(examples), (source) => {
    const priorities = new Priorities(source);
    return (
      Number.isSafeInteger(priorities.tierOf("spot-ab") ?? 0) &&
      priorities.faults.every((one) => /^[^\n]{1,1000}$/.test(one))
    );
  });
  fc.assert(law, runs(150));
});

test("what is to be explained is understood or refused", () => {
  const word = damaged(["ingress/shop/web", "pod", "web-0", "ng/a/b", "https://[::1]:8443/cart?a=1"]);
  const law = fc.property(fc.array(word, { maxLength: 2 }), (words) => {
    const { value, refusal } = outcomeOf(UserError, () => parseTarget(words));
    return Boolean(refusal ?? value.name ?? value.url);
  });
  fc.assert(law, runs(100));
});

test("NO_PROXY can only take a proxy away", () => {
  const law = fc.property(damaged(["10.0.0.0/8,.example.com:443,[fd00::1]:80,fd00::/8,*.a"]), (NO_PROXY) => {
    const proxyFor = proxyRules({ HTTPS_PROXY: "http://127.0.0.1:3128", NO_PROXY });
    const hosts = ["10.1.2.3", "[fd00::1]", "a.example.com"];
    return hosts.every((hostname) => (proxyFor({ protocol: "https:", hostname })?.port ?? "3128") === "3128");
  });
  fc.assert(law, runs(50));
});
