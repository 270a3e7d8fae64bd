import { expect, test } from "vitest";
import {
  balancedService,
  desiredOf,
  ingress,
  leftBy,
  settingsWith,
  subnet,
  translate,
  translateService,
} from "../../support/sources.ts";

const tagged = (id, zone) => subnet(id, zone, { tags: { "kubernetes.io/role/internal-elb": "1" } });
const before = [tagged("m", "a"), tagged("n", "b")];
/** Discovery would now prefer another subnet in zone a, and finds one in c. */
const after = [...before, tagged("better", "a"), tagged("new", "c")];
const idsOf = (subnets) => subnets.map(({ id }) => id).sort();

test.each([
  ["an Ingress", (inputs) => translate([ingress("web")], inputs)],
  ["a Service", (inputs) => translateService(balancedService("mqtt"), inputs)],
])("the load balancer of %s gains a newly tagged zone only on request, and swaps no subnet", (_, translated) => {
  const left = leftBy(translated({ facts: { subnets: () => before } }));
  const subnetsWith = (subnets, flags) => {
    const translation = translated({ ...left, facts: { subnets: () => subnets }, settings: settingsWith(flags) });
    return desiredOf(translation).balancers[0].subnets.map(({ subnetId }) => subnetId);
  };
  const optIn = { "add-discovered-subnets": "true" };
  expect(subnetsWith(after, {})).toEqual(idsOf(before));
  expect(subnetsWith(after, optIn)).toEqual(idsOf([...before, after[3]]));
  const untagged = before.map((each) => ({ ...each, tags: {} }));
  expect(subnetsWith(untagged, optIn)).toEqual(idsOf(before));
});
