import { afterEach, expect, test, vi } from "vitest";
import { scaledClock } from "../../../sandbox/time/scaled-clock.ts";
import { toSimulatedTime } from "../../../sandbox/time/timestamps.ts";

const at = (time: string) => `2030-01-01T${time}.000Z`;
const scale = { speed: 10, origin: Date.parse(at("00:00:00")) };
afterEach(() => void vi.useRealTimers());

test("a scaled clock's timers fire when its own time has passed", () => {
  vi.useFakeTimers({ now: scale.origin + 1000 });
  const clock = scaledClock(scale);
  const fired: number[] = [];
  clock.after(60_000, () => fired.push(clock.now() - scale.origin));
  clock.after(1000, () => fired.push(0))();
  vi.advanceTimersByTime(6000);
  expect(fired).toEqual([70_000]);
});

test("the control plane's timestamps are converted, and the controller's own are not", () => {
  const pod = () => ({
    metadata: { creationTimestamp: at("00:00:06"), deletionTimestamp: at("00:00:42"), deletionGracePeriodSeconds: 30 },
    status: { conditions: ["Ready", "example.com/gate"].map((type) => ({ type, lastTransitionTime: at("00:00:09") })) },
  });
  const converted = {
    metadata: { creationTimestamp: at("00:01:00"), deletionTimestamp: at("00:02:30") },
    status: { conditions: [{ lastTransitionTime: at("00:01:30") }, { lastTransitionTime: at("00:00:09") }] },
  };
  expect(toSimulatedTime(pod(), "/api/v1/namespaces/shop/pods/web", scale)).toMatchObject(converted);
  expect(toSimulatedTime({ items: [pod()] }, "/api/v1/pods", scale).items).toMatchObject([converted]);
  expect(toSimulatedTime({ object: pod() }, "/api/v1/nodes", scale).object).toMatchObject(converted);
  expect(toSimulatedTime(pod(), "/apis/elbv2.k8s.aws/v1beta1/targetgroupbindings", scale).status).toEqual(pod().status);
});
