// The rules that a binding's spec.networking asks for.
import { expect } from "vitest";
import { bindingRemedy } from "./bindings.ts";

const opening = ({ source }, ports) => ({
  networking: { ingress: [{ from: [{ securityGroup: { groupID: source } }], ports }] },
});
const rulesOf = ({ network, source }) => network.nodeSecurityGroup.ingress.filter(({ peer }) => peer === source);
const opens = (world, fromPort, toPort) => () => expect(rulesOf(world)).toMatchObject([{ fromPort, toPort }]);

bindingRemedy("FailedNetworkReconcile", "write the ports of the message", (world) => {
  world.group();
  world.bind(opening(world, []));
  const follow = ({ named }) => world.edit(opening(world, JSON.parse(named[0])));
  return { says: /Write ports: (\S+) for every TCP port/, follow, works: opens(world, 0, 65535) };
});

bindingRemedy("FailedNetworkReconcile", "name the pods' port", (world) => {
  world.group();
  world.bind(opening(world, [{ port: "web" }]));
  const follow = ({ named: [name] }) => world.pod({ ports: [{ name, containerPort: 8080 }] });
  return { says: /Port "(\w+)" .* give the pods' container port that name/, follow, works: opens(world, 8080, 8080) };
});

bindingRemedy("FailedNetworkReconcile", "use instance targets on an overlay network", (world) => {
  world.pod({ podIP: "192.168.0.5" });
  world.group();
  world.bind(opening(world, [{ port: 8080 }]));
  return {
    says: /on an overlay network, use (\w+) targets/,
    follow: ({ named }) =>
      world.rebind({ targetGroupARN: world.group(named[0]), ...opening(world, [{ port: 30080 }]) }),
    works: () => expect(rulesOf(world)).toContainEqual(expect.objectContaining({ fromPort: 30080 })),
  };
});

bindingRemedy("DriftDetected", "let Ballast put a rule back", async (world) => {
  world.group();
  world.bind(opening(world, [{ port: 8080 }]));
  world.start({ "drift-repair": "report" });
  await world.serves();
  const { ingress } = world.network.nodeSecurityGroup;
  ingress.splice(ingress.indexOf(rulesOf(world)[0]), 1);
  return {
    says: /Undo that, or run Ballast with --([\w-]+)=(\w+)/,
    follow: ({ named: [flag, value] }) => world.start({ [flag]: value }),
    works: opens(world, 8080, 8080),
  };
});
