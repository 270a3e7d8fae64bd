import { Registry } from "prom-client";
import { expect, test } from "vitest";
import { countingFailures } from "../../../src/balancing/webhooks/metrics.ts";

test("warnings and errors are counted under upstream's names, and clean answers are not", async () => {
  const registry = new Registry();
  const routes = countingFailures(
    {
      "/validate-bad": () => ({ warnings: ["no"] }),
      "/validate-good": () => ({}),
      "/mutate-broken": () => expect.fail("broken"),
    },
    registry,
  );
  const request = { uid: "1", operation: "CREATE" };
  expect(await routes["/validate-bad"]?.(request)).toEqual({ warnings: ["no"] });
  expect(await routes["/validate-good"]?.(request)).toEqual({});
  await expect(routes["/mutate-broken"]?.(request)).rejects.toThrow("broken");
  expect((await registry.metrics()).split("\n").filter((line) => line.startsWith("awslbc"))).toEqual([
    'awslbc_webhook_validation_failure_total{webhook_name="/validate-bad",error_category="warned"} 1',
    'awslbc_webhook_mutation_failure_total{webhook_name="/mutate-broken",error_category="error"} 1',
  ]);
});
