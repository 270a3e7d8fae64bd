import { describe, expect, test } from "vitest";
import { nextRotationStep } from "../../../src/admission/keyring.ts";
import { healthOf } from "../../../src/balancing/stacks/decide/health.ts";
import { defaultServiceClass, validationWarnings } from "../../../src/balancing/webhooks/decide/answers.ts";
import {
  isCovered,
  missedPod,
  missedService,
  unmutatedObjectOf,
} from "../../../src/balancing/webhooks/decide/missed.ts";
import { settingsWith, viewOf } from "../../support/sources.ts";

const review = (object: unknown, oldObject?: unknown) => ({ uid: "1", operation: "CREATE", object, oldObject });
const service = (spec: object, annotations = {}) => ({
  kind: "Service",
  metadata: { namespace: "shop", name: "web", annotations },
  spec: { type: "LoadBalancer", ports: [{ port: 80 }], ...spec },
});

describe("the default class", () => {
  const classOf = (object: unknown, before?: unknown) =>
    defaultServiceClass(review(object, before), settingsWith()).patch?.[0]?.value;

  test("goes to a Service that becomes a LoadBalancer, and to no other", () => {
    expect(classOf(service({}))).toBe("service.k8s.aws/nlb");
    expect(classOf(service({}), service({ type: "ClusterIP" }))).toBe("service.k8s.aws/nlb");
    expect(classOf(service({ type: "NodePort" }))).toBeUndefined();
    expect(classOf(service({ loadBalancerClass: "other" }))).toBeUndefined();
  });

  test("never takes a Service from the cloud provider, or from its own class", () => {
    expect(classOf(service({}), service({}))).toBeUndefined();
    expect(classOf(service({}), service({ loadBalancerClass: "other" }))).toBe("other");
  });
});

test.each([undefined, null, "text", [], { kind: "Service" }, { kind: "Service", metadata: null }])(
  "%j is admitted as it is",
  (object) => {
    expect(defaultServiceClass(review(object), settingsWith())).toEqual({});
    expect(validationWarnings(review(object), viewOf(), settingsWith())).toEqual({});
  },
);

test("warnings are few and free of control characters, and a valid Service gets none", () => {
  const warningsOf = (annotations: object) => {
    const object = service(
      { loadBalancerClass: "service.k8s.aws/nlb", ports: [{ port: 80, nodePort: 30080 }] },
      annotations,
    );
    return validationWarnings(review(object), viewOf(), settingsWith()).warnings;
  };
  const key = (name: string) => `service.beta.kubernetes.io/aws-load-balancer-${name}`;
  expect(warningsOf({ [key("scheme")]: "internal" })).toBeUndefined();
  expect(warningsOf({ [key("scheme")]: "in\u0085\u007f\nside" })).toEqual([
    expect.stringMatching(/^\P{Cc}*scheme\P{Cc}*$/u),
  ]);
  const many = Object.fromEntries(Array.from({ length: 12 }, (_, index) => [key(`made-up-name-${index}`), "x"]));
  expect(warningsOf(many)?.length).toBeLessThanOrEqual(9);
});

describe("a miss", () => {
  const at = (time: string) => `2025-01-01T${time}Z`;
  const made = (time: string, labels = {}) => ({
    metadata: { namespace: "shop", name: "web", labels, creationTimestamp: at(time) },
  });
  const webhook = {
    since: Number.NEGATIVE_INFINITY,
    resources: ["services"],
    namespaceSelector: { matchLabels: { served: "yes" } },
    objectSelector: { matchExpressions: [{ key: "exempt", operator: "DoesNotExist" }] },
  };
  const registration = { createdAt: Date.parse(at("12:00:00")), webhooks: [webhook] };

  test("is only of what a webhook asks for", () => {
    const covered = (resource, namespace, labels) =>
      isCovered(registration, resource, namespace, unmutatedObjectOf("Service", made("12:00:00", labels)));
    expect(covered("services", { served: "yes" }, {})).toBe(true);
    expect(covered("services", { served: "yes" }, { exempt: "" })).toBe(false);
    expect(covered("services", {}, {})).toBe(false);
    expect(covered("pods", { served: "yes" }, {})).toBe(false);
  });

  test("is not a Service from before the install, or a pod from before its binding", () => {
    const ofService = (time: string) =>
      missedService(unmutatedObjectOf("Service", made(time)), registration, "nlb").length;
    expect(["11:00:00", "11:59:58", "13:00:00"].map(ofService)).toEqual([0, 1, 1]);
    const ofPod = (time: string) =>
      missedPod(unmutatedObjectOf("Pod", made(time)), [{ name: "web", createdAt: at("12:00:00") }]).length;
    expect(["11:00:00", "12:00:00", "12:00:01"].map(ofPod)).toEqual([0, 0, 1]);
  });
});

describe("the next certificate", () => {
  const identity = (expiresAt: number, hosts = ["a.svc"]) => ({ certificate: "", key: "", expiresAt, hosts });
  const day = 86_400_000;
  const move = (keyring, now: number, nextTrustedAt?: number) =>
    nextRotationStep(keyring, { now, nextTrustedAt, validityMs: 9 * day, hosts: ["a.svc"] });
  const [current, next] = [identity(9 * day), identity(15 * day)];

  test("is issued with a third left, and served a minute after it is trusted", () => {
    expect(move({ current }, 0)).toEqual({ kind: "wait", untilMs: 6 * day });
    expect(move({ current }, 6 * day)).toEqual({ kind: "issue", as: "next" });
    expect(move({ current, next }, 8 * day)).toEqual({ kind: "wait", untilMs: 9 * day });
    expect(move({ current, next }, 8 * day + 59_000, 8 * day).kind).toBe("wait");
    expect(move({ current, next }, 8 * day + 60_000, 8 * day).kind).toBe("promote");
  });

  test("replaces at once one that has expired or has the wrong name", () => {
    expect(move({ current, next }, 10 * day).kind).toBe("promote");
    expect(move({ current, next }, 20 * day)).toEqual({ kind: "issue", as: "current" });
    expect(move({ current: identity(9 * day, ["b.svc"]) }, 0)).toEqual({ kind: "issue", as: "current" });
  });
});

test("an object's health is its worst problem, in whatever order they come", () => {
  const problems = ["UnreachableRule", "Paused", "InvalidPort", "BackendNotFound"].map((code) => ({
    code,
    subject: { apiVersion: "v1", kind: "Service", name: "web" },
    evidence: "Seen.",
    remedy: "Mend it.",
  }));
  expect(healthOf(problems)).toEqual({ level: "Failed", reason: "BackendNotFound: Seen. Mend it." });
  expect(healthOf(problems.toReversed())).toEqual(healthOf(problems));
  expect([2, 1, 0].map((count) => healthOf(problems.slice(0, count))?.level)).toEqual(["Held", "Warning", undefined]);
});
