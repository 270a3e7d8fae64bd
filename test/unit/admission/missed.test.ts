import { expect, test } from "vitest";
import { isCovered, trimRegistration } from "../../../src/balancing/webhooks/decide/missed.ts";

const editedAt = Date.UTC(2030, 0, 2);

test.each([
  ["unlabelled.default.mpod.elbv2.k8s.aws", 60_000, true],
  ["unlabelled.default.mpod.elbv2.k8s.aws", -60_000, false],
  ["mpod.elbv2.k8s.aws", -60_000, true],
])("%s, for a pod created %i ms after the configuration's last edit, was due: %s", (name, afterMs, isDue) => {
  const managedFields = [{ time: "2030-01-01T00:00:00Z" }, { time: new Date(editedAt).toISOString() }];
  const webhooks = [{ name, rules: [{ resources: ["pods"] }] }];
  const registration = trimRegistration({ metadata: { name: "ballast", managedFields }, webhooks });
  expect(isCovered(registration, "pods", {}, { labels: {}, createdAt: editedAt + afterMs })).toBe(isDue);
});
