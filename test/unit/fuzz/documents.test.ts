import fc from "fast-check";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { UserError } from "../../../src/common/errors.ts";
import { parseManifests } from "../../../src/diagnosis/input/manifests.ts";
import { readMessage } from "../../../src/scaling/interruptions/decide/messages.ts";
import { parseDocuments } from "../../../src/settings/input/documents.ts";
import { damaged, outcomeOf, reshaped, runs } from "../../support/fuzz.ts";
import { by, detach, groupArn, reportFor, role } from "../cloudtrail/records.ts";

const nearly = (examples: unknown[]) =>
  fc.oneof(reshaped(examples), damaged(examples.map((example) => JSON.stringify(example))));

test("a damaged manifest gives named objects, or a refusal with its line", () => {
  const object = { apiVersion: "v1", kind: "Service", metadata: { name: "web", labels: { a: "b" } }, spec: { a: [1] } };
  const shapes = [object, { apiVersion: "v1", kind: "ServiceList", items: [object] }];
  const yaml = `${stringify(object)}---\napiVersion: v1\nkind: Pod\nmetadata: &m\n  name: !!str a\nspec:\n  <<: *m\n  b: |\n    c\n`;
  const text = fc.oneof(nearly(shapes), damaged([yaml]));
  const law = fc.property(text, fc.constantFrom("utf8", "utf8", "utf16le"), (typed, encoding) => {
    const { value, refusal } = outcomeOf(UserError, () => parseManifests(Buffer.from(typed, encoding), "a.yaml"));
    if (refusal) return /^a\.yaml:\d+: ./.test(refusal.message);
    return value.every(
      ({ manifest, where }) => JSON.stringify(manifest) && manifest.metadata.name && where(["spec", "a", 0]),
    );
  });
  fc.assert(law, runs(150));
});

test("manifests in JSON mean what JSON.parse says, one after another too", () => {
  const object = fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 2 }), { minKeys: 1, maxKeys: 3 });
  const law = fc.property(fc.array(object, { minLength: 1, maxLength: 2 }), (objects) => {
    const texts = objects.map((value) => JSON.stringify(value, undefined, 1));
    const read = [...parseDocuments(texts.join("\n"), "a.json")].map(({ value }) =>
      JSON.stringify(value, undefined, 1),
    );
    expect(read).toEqual(texts);
  });
  fc.assert(law, runs(40));
});

test("a CloudTrail record with any part changed is answered or refused", () => {
  const tags = [{ key: "ingress.k8s.aws/stack", value: "shop/web" }];
  const call = by(role("ballast"), "aws-sdk-js/3 app/ballast", {
    requestParameters: { targetGroupArn: groupArn, tags },
  });
  const wrapped = [{ Records: [call] }, { Events: [{ CloudTrailEvent: JSON.stringify(detach) }] }, { detail: detach }];
  const law = fc.property(nearly([call, ...wrapped]), (text) => {
    const { value, refusal } = outcomeOf(UserError, () => reportFor(text));
    return Boolean(refusal ?? JSON.stringify(value));
  });
  fc.assert(law, runs(150));
});

test("a message with any part changed gives a fault, or warnings about well-formed instances", () => {
  const time = "2026-01-01T00:00:00Z";
  const hook = {
    LifecycleTransition: "autoscaling:EC2_INSTANCE_TERMINATING",
    EC2InstanceId: "i-0a",
    AutoScalingGroupName: "main",
    LifecycleHookName: "drain",
  };
  const schedule = {
    service: "EC2",
    eventTypeCategory: "scheduledChange",
    startTime: "Thu, 1 Oct 2026 12:00:00 GMT",
    affectedEntities: [{ entityValue: "arn:aws:ec2:us-west-2:111122223333:instance/i-0a" }],
  };
  const event = (source: string, type: string, detail: object) => ({ source, "detail-type": type, time, detail });
  const direct = { Service: "AWS Auto Scaling", Time: time, ...hook };
  const messages = [
    event("aws.ec2", "EC2 Spot Instance Interruption Warning", { "instance-id": "i-0a" }),
    event("aws.autoscaling", "EC2 Instance-terminate Lifecycle Action", hook),
    event("aws.health", "AWS Health Event", schedule),
    direct,
    { Type: "Notification", Message: JSON.stringify(direct) },
  ];
  const sentAt = Date.parse(time) + 1000;
  for (const message of messages) expect(readMessage(JSON.stringify(message), sentAt).warnings).toHaveLength(1);
  const law = fc.property(nearly(messages), (body) => {
    const { fault, warnings } = readMessage(body, sentAt);
    const isSound = ({ instanceId, at = sentAt, startsAt = 0 }) =>
      /^i-[0-9a-z]+$/.test(instanceId) && at <= sentAt && Number.isFinite(startsAt);
    return Boolean(fault) || warnings.every(isSound);
  });
  fc.assert(law, runs(200));
});
