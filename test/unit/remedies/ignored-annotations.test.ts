// Annotations of the cloud provider that a Service's preview warns of, with what does the same here.
import { ignoredKeys } from "../../../src/balancing/sources/annotations/keys.ts";
import { serviceTable } from "../../../src/balancing/sources/annotations/service.ts";
import { balancedService } from "../../support/sources.ts";
import { edge, translationRemedy } from "./translations.ts";

function previewed(annotations) {
  const [object, translation] = [balancedService("edge", { annotations }), edge(annotations)];
  const ignored = ignoredKeys(serviceTable, object).map((one) => one.on(object));
  return { ...translation, problems: [...translation.problems, ...ignored] };
}

for (const [name, says, replacement, gives] of [
  [
    "connection-idle-timeout",
    /set (\S+) in aws-load-balancer-(\S+)<port>/,
    (attribute, key) => ({ [`${key}80`]: `${attribute}=600` }),
    '"tcp.idle_timeout.seconds":"600"',
  ],
  [
    "connection-draining-timeout",
    /Set (\S+) in aws-load-balancer-(\S+)\./,
    (attribute, key) => ({ [key]: `${attribute}=60` }),
    '"deregistration_delay.timeout_seconds":"60"',
  ],
  [
    "extra-security-groups",
    /groups in aws-load-balancer-(\S+)\./,
    (key) => ({ [key]: "sg-a,sg-b" }),
    '["sg-a","sg-b"]',
  ],
  ["external", /Set aws-load-balancer-(\S+)\./, (key) => ({ [key]: "internet-facing" }), '"scheme":"internet-facing"'],
] as const) {
  translationRemedy("IneffectiveAnnotation", `replace ${name}`, {
    cause: () => previewed({ [name]: "true" }),
    says,
    follow: (...named) => previewed(replacement(...named)),
    gives,
  });
}
