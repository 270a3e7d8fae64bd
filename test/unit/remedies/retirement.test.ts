import { expect } from "vitest";
import { editTemplate, names, survivors } from "../scaling/moves/world.ts";
import { scalingRemedy } from "./autoscaler.ts";

const flags = ["--replace-outdated"];

/** One busy node that is outdated. */
function outdated(world, options = {}, podOptions = {}) {
  world.group("main", { zones: "a", desired: 1, ...options });
  world.deploy("web", options.desired ?? 1, podOptions);
  world.cluster.step(world.aws);
  editTemplate(world);
  const old = names(world);
  return { old, takes: "2m", clears: "10m", works: () => expect(survivors(world, old)).toEqual([]) };
}

scalingRemedy(
  "RetirementBlocked",
  "allow the pod's eviction",
  (world) => {
    const key = "cluster-autoscaler.kubernetes.io/safe-to-evict";
    return {
      ...outdated(world, {}, { annotations: { [key]: "false" } }),
      says: /It stays, as pod shop\/(\S+) is annotated .* Allow its eviction/,
      follow: ({ named: [name] }) =>
        world.cluster.patch("Pod", { namespace: "shop", name }, { metadata: { annotations: { [key]: "true" } } }),
    };
  },
  flags,
);

scalingRemedy(
  "RetirementBlocked",
  "remove the node's annotation",
  (world) => {
    const { old, ...rest } = outdated(world);
    const annotate = (value) =>
      world.cluster.patch(
        "Node",
        { name: old[0] },
        { metadata: { annotations: { "cluster-autoscaler.kubernetes.io/scale-down-disabled": value } } },
      );
    annotate("true");
    return { ...rest, says: /Remove that annotation from the node/, follow: () => annotate(null) };
  },
  flags,
);

scalingRemedy(
  "RetirementBlocked",
  "raise the rate",
  (world) => {
    const tags = { "ballast/disruption-budget": "evictions=0/h" };
    const follow = ({ named: [count] }) =>
      Object.assign(world.aws.autoScaling.group("main").tags, { "ballast/disruption-budget": `evictions=${count}/h` });
    return {
      ...outdated(world, { tags }),
      says: /this takes (\d+), so it needs a higher rate\. Raise that rate/,
      follow,
    };
  },
  flags,
);

scalingRemedy(
  "RetirementBlocked",
  "raise the maximum",
  (world) => ({
    ...outdated(world, { min: 1, max: 1 }),
    says: /would exceed its maximum of 1\. Raise the maximum of main to 2/,
  }),
  flags,
);

scalingRemedy(
  "RetirementBlocked",
  "give the group a larger type",
  (world) => {
    const made = outdated(world, { type: "m5.xlarge" }, { cpu: "3" });
    editTemplate(world, { InstanceType: "m5.large" });
    return {
      ...made,
      says: /Give its group a larger instance type/,
      follow: () => editTemplate(world, { InstanceType: "m5.xlarge" }),
    };
  },
  flags,
);

scalingRemedy(
  "RetirementStopped",
  "correct the launch template",
  (world) => {
    const { old, works } = outdated(world, { desired: 2 });
    world.cluster.fails = (node) => !old.includes(node);
    return {
      takes: "22m",
      clears: "20m",
      says: /is not Ready on new node (\S+)\. Retirement resumes once .* launch template is corrected/,
      follow({ named: [broken] }) {
        world.cluster.fails = (node) => node === broken;
        editTemplate(world);
      },
      works,
    };
  },
  flags,
);

scalingRemedy(
  "NodeGroupUnreadable",
  "allow reading the images behind a parameter",
  (world) => {
    const publish = () => world.aws.autoScaling.launchCatalog.addImage({ parameter: "/images/node" });
    publish();
    world.group("main", { zones: "a", desired: 1, min: 1, imageId: "resolve:ssm:/images/node" });
    world.deploy("web");
    world.stockRole();
    publish();
    return {
      clears: "15m",
      says: /Allow (\S+), and (\S+) on that parameter/,
      follow: ({ named }) => world.stockRole({ plus: named }),
      works: () => expect(world.launched("main").map(({ state }) => state)).toEqual(["terminated", "running"]),
    };
  },
  flags,
);
