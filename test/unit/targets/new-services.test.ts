import { expect, test } from "vitest";
import { NewServices } from "../../../src/balancing/targets/new-services.ts";
import { ManualClock } from "../../support/manual-clock.ts";

/** A Service that has just been created. `admit` gives whether its pod has been let through yet. */
function install() {
  const clock = new ManualClock();
  const service = { namespace: "shop", name: "web", spec: { selector: { app: "web" } } };
  const routes = [];
  const caches = {
    services: { onChange: (handler) => handler(service, undefined, "shop/web") },
    servicesByNamespace: { get: () => [service] },
    bindingsByService: { get: () => [] },
  };
  const services = new NewServices({ caches, clock }, () => routes);
  services.start();
  function admit(changes = {}) {
    const metadata = { labels: { app: "web" }, ownerReferences: [{ kind: "ReplicaSet" }], ...changes };
    const pod = { isAdmitted: false };
    services.awaitRoute({ namespace: "shop", object: { metadata } }).then(() => {
      pod.isAdmitted = true;
    });
    return pod;
  }
  return { clock, routes, admit };
}

test("a new Service's first pod waits for the Ingress that Helm creates after it", async () => {
  const { clock, routes, admit } = install();
  const pod = admit();
  await clock.advance(1500);
  expect(pod.isAdmitted).toBe(false);
  routes.push({ serviceRef: { name: "web" } });
  await clock.advance(50);
  expect(pod.isAdmitted).toBe(true);
});

test("without a route it waits until the Service is two seconds old, and no other pod waits", async () => {
  const { clock, admit } = install();
  const pods = [admit(), admit({ labels: { app: "other" } }), admit({ ownerReferences: undefined })];
  await clock.advance(1);
  expect(pods.map(({ isAdmitted }) => isAdmitted)).toEqual([false, true, true]);
  await clock.advance(2050);
  const later = admit();
  await clock.advance(1);
  expect([pods[0].isAdmitted, later.isAdmitted]).toEqual([true, true]);
});
