// What a pod is told when no node is added for the devices that it claims.
import { cel, claimTemplate, deviceClass, driver, request, slice } from "../../support/devices.ts";
import { paste } from "../../support/remedies/index.ts";
import { deployJob, withGpus } from "../scaling/up/device-rig.ts";
import { runs, scalingRemedy } from "./autoscaler.ts";

const nodeOf = (world) => world.cluster.all("Node")[0].metadata.name;

function deviceRemedy(title: string, says: RegExp, cause, group = {}) {
  scalingRemedy("NotTriggerScaleUp", title, async (world) => {
    await withGpus(world, {}, group).run("10s");
    const follow = await cause(world);
    deployJob(world, 3);
    return { says, follow, clears: "3m", works: runs(world, "job", 3) };
  });
}

/** A claim cannot be edited, so its pods are made again. */
function claimInstead(world, devices = undefined) {
  deployJob(world, 0);
  world.cluster.step(world.aws);
  world.cluster.put(claimTemplate("gpu", devices));
  deployJob(world, 3);
}

deviceRemedy("start a first node", /has no node to show its devices.*set-desired-capacity/, () => undefined, {
  counts: [0],
});

deviceRemedy(
  "run the driver",
  /none matches\. If the nodes of gpu have such devices, check that their driver runs/,
  (world) => () => world.cluster.put(slice(nodeOf(world), 3)),
  { type: "m5.large", node: {} },
);

deviceRemedy("create the class", /Create DeviceClass gpu\./, (world) => {
  world.cluster.remove("DeviceClass", { name: "gpu" });
  return () => world.cluster.put(deviceClass());
});

for (const [state, says] of [
  ["forbidden", /resourceslices.resource.k8s.io cannot be read.* Grant Ballast's role list and watch/],
  ["not-served", /upgrade to Kubernetes 1.34/],
  ["interrupted", /keeps trying/],
]) {
  deviceRemedy(`let slices that are ${state} be read`, says, (world) => {
    world.cluster.setWatchState("ResourceSlice", state);
    return () => world.cluster.setWatchState("ResourceSlice", "live");
  });
}

deviceRemedy("guard a selector", /No such key: mig.* Guard optional attributes with has/, (world) => {
  const mig = `device.attributes["${driver}"].mig`;
  const selecting = (text) => ({ requests: [request({ selectors: cel(text) })] });
  world.cluster.put(claimTemplate("gpu", selecting(`!${mig}`)));
  return () => claimInstead(world, selecting(`!has(${mig}) || !${mig}`));
});

const withSlice = (world, devices) =>
  world.cluster.put(slice(nodeOf(world), devices, { name: world.cluster.all("ResourceSlice")[0].metadata.name }));

deviceRemedy("simplify the requests", /too many ways .* with fewer constraints/, (world) => {
  const devices = Array.from({ length: 12 }, (_, int) => ({ attributes: { root: { int } } }));
  withSlice(world, devices);
  const requests = Array.from({ length: 13 }, (_, index) => request({}, `r${index}`));
  world.cluster.put(claimTemplate("gpu", { requests, constraints: [{ distinctAttribute: `${driver}/root` }] }));
  return () => claimInstead(world);
});

deviceRemedy("claim whole devices", /partitionable devices.* or claim whole devices/, (world) => {
  const attributes = (bool) => ({ whole: { bool } });
  withSlice(world, [{ attributes: attributes(false), consumesCounters: [{}] }, { attributes: attributes(true) }]);
  const selectors = cel(`!device.attributes["${driver}"].whole`);
  world.cluster.put(claimTemplate("gpu", { requests: [request({ selectors })] }));
  return () => claimInstead(world);
});

scalingRemedy("NotTriggerScaleUp", "size a group by hand for devices that cannot be simulated", (world) => {
  withGpus(world, {}, { counts: [0] }).cluster.put(claimTemplate("gpu", { requests: [{ name: "novel" }] }));
  deployJob(world);
  const resize = "aws autoscaling set-desired-capacity --auto-scaling-group-name gpu --desired-capacity 1";
  return {
    says: /newer than Ballast\. Size a group for it by other means/,
    async follow() {
      await paste(world, `${resize} --region ${world.aws.region}`);
      await world.run("2m");
      // The scheduler in memory knows no more than Ballast does.
      const bound = { spec: { nodeName: nodeOf(world) }, status: { phase: "Running" } };
      world.cluster.patch("Pod", world.cluster.all("Pod")[0].metadata, bound);
    },
    works: runs(world, "job"),
  };
});
