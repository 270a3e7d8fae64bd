import { Dice } from "../../../sandbox/dice.ts";
import { allocated, cel, claim, claiming, deviceClass, driver, slice } from "../devices.ts";
import { inZones } from "../manifests.ts";
import { hostKey, zoneKey, zones } from "./vocabulary.ts";

const namespace = "devices";
const own = `device.attributes["${driver}"]`;

/** The scheduler gives a pod up at the first selector that fails, so none of these can. */
const expressions = [
  `${own}.model == "a"`,
  `${own}.model in ["b", "c"]`,
  `${own}.model.matches("(?i)^[AB]$")`,
  `has(${own}.root) && ${own}.root >= 1`,
  `${own}.?root.orValue(0) == 0`,
  `cel.bind(gpu, ${own}, "root" in gpu && gpu.model != "c")`,
  `${own}.firmware.isGreaterThan(semver("1.9.0"))`,
  `${own}.firmware.compareTo(semver("1.10.0")) < 0`,
  `device.capacity["${driver}"].memory.compareTo(quantity("16Gi")) >= 0`,
  `device.capacity["${driver}"].memory == quantity("16384Mi")`,
  `"example.com" in device.attributes`,
  `device.attributes["example.com"].size() == 0`,
];

export const deviceFeatures = [
  "selectors",
  "allDevices",
  "firstAvailable",
  "matchAttribute",
  "adminAccess",
  "allocated",
];

const device = (dice: Dice) => ({
  attributes: {
    model: { string: dice.pick("a", "a", "b", "c") },
    firmware: { version: dice.pick("1.2.0", "1.10.0-rc.1", "1.10.0") },
    [dice.pick("root", `${driver}/root`)]: dice.maybe(85, () => ({ int: dice.pick(0, 1, 2) })),
    "example.com/fast": dice.maybe(50, () => ({ bool: true })),
  },
  capacity: { memory: { value: dice.pick("16G", "16Gi", "24Gi") } },
});

function claimSpec(dice: Dice, applied: Set<string>) {
  const using = (feature, percent, make) => dice.maybe(percent, () => applied.add(feature) && make());
  // Before 1.36, the scheduler mixes up the alternatives when one after the first asks for all devices.
  const ask = (isFirst = true) => ({
    deviceClassName: dice.chance(1) ? "missing" : dice.pick("gpu", "gpu", "gpu", "large"),
    selectors: using("selectors", 45, () => cel(dice.pick(...expressions))),
    ...(using("allDevices", isFirst ? 15 : 0, () => ({ allocationMode: "All" })) ?? {
      count: dice.pick(1, 1, 1, 2, 3),
    }),
  });
  const requests = dice.times(1, 2, (index) => ({
    name: `r${index}`,
    ...(using("firstAvailable", 25, () => ({
      firstAvailable: ["s0", "s1"].map((name) => ({ name, ...ask(name === "s0") })),
    })) ?? {
      exactly: { ...ask(), adminAccess: using("adminAccess", 10, () => true) },
    }),
  }));
  // To the scheduler, all devices that do not match are an error too.
  if (JSON.stringify(requests).includes('"All"')) return { requests };
  const scope = () => dice.pick(undefined, undefined, [requests[0].firstAvailable ? dice.pick("r0", "r0/s0") : "r0"]);
  const attribute = () => `${driver}/${dice.pick("root", "model", "firmware")}`;
  return {
    requests,
    constraints: using("matchAttribute", 40, () => [{ requests: scope(), matchAttribute: attribute() }]),
  };
}

/** A small cluster whose nodes differ only in their devices, and pending pods that claim some. */
export function generateDeviceCluster(seed: string, probeCount: number) {
  const dice = new Dice(seed);
  const allocatable = { cpu: "4", memory: "16Gi", pods: "110" };
  const nodes = dice.times(4, 9, (index) => ({
    apiVersion: "v1",
    kind: "Node",
    metadata: { name: `node-${index}`, labels: { [hostKey]: `node-${index}`, [zoneKey]: dice.pick(...zones) } },
    status: { allocatable, capacity: allocatable },
  }));
  const large = cel(`device.driver == "${driver}"`, expressions[8]);
  const others = [...nodes, deviceClass(), deviceClass("large", { selectors: large })];
  const rack = { name: "rack", nodeSelector: inZones(dice.pick(...zones)).required };
  if (dice.chance(50)) others.push(slice(undefined, [device(dice)], rack));
  const held: string[] = [];
  for (const { name } of nodes.map(({ metadata }) => metadata)) {
    const devices = dice.times(0, 6, () => device(dice));
    others.push(slice(name, devices));
    if (dice.chance(20)) others.push(slice(name, 2, { name: `${name}-cards`, driver: "net.example.com" }));
    if (devices.length === 0 || dice.chance(50)) continue;
    others.push(allocated(claim(name, undefined, namespace), name, ["d0"]));
    held.push(name);
  }
  const probes = dice.times(probeCount, probeCount, (index) => {
    const applied = new Set<string>();
    const names = dice.times(1, dice.pick(1, 1, 2), (count) => `probe-${index}-${count}`);
    others.push(...names.map((name) => claim(name, claimSpec(dice, applied), namespace)));
    if (held.length > 0 && dice.chance(30) && applied.add("allocated")) names.push(dice.pick(...held));
    const spec = { containers: [{ name: "main", image: "image" }], ...claiming(...names) };
    const pod = { apiVersion: "v1", kind: "Pod", metadata: { namespace, name: `probe-${index}` }, spec };
    return { pod, applied: [...applied] };
  });
  const labels = { "resource.kubernetes.io/admin-access": "true" };
  const namespaces = [{ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace, labels } }];
  return { namespaces, pods: probes.map(({ pod }) => pod), others, probes };
}
