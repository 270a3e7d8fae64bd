// What the owners of routes do to them, to their Gateways and to the configuration of both.
import type { Dice } from "../../dice.ts";
import { type App, newApp, other, type Routing } from "./app.ts";
import { allowLists, always, another, type Edit, edit, edits, mistake } from "./edits.ts";
import { firstRouting, ownGateway, routingOf, sharedGateways } from "./route-app.ts";

const isHttp = ({ kind }: App): boolean => kind === "ingress";
const routed = (app: App, change: Partial<Routing>): Partial<App> => ({ routing: { ...routingOf(app), ...change } });
const isGranted = (app: App): boolean => routingOf(app).isGranted;

const asForIngresses = [
  ...["replicas", "path", "listener", "authentication", "target port", "target type", "clients"],
  ...["security groups", "scheme", "scheme and clients", "source condition", "web ACL", "mutual TLS", "delete"],
];

function switchBackend(app: App, dice: Dice): Partial<App> {
  const [path, colour] = dice.pick(...Object.entries(app.paths));
  return { paths: { ...app.paths, [path]: other(colour) }, ...(path === "/" && routed(app, { share: undefined })) };
}

/** Weights are applied at once, so the second backend joins at zero. It may leave at any share. */
function shiftWeights(app: App, dice: Dice): Partial<App> {
  const { share } = routingOf(app);
  return routed(app, { share: share === undefined ? 0 : another(dice, [undefined, 0, 10, 50, 100], share) });
}

/** The route gains a second Gateway, loses one of two, or goes from one to another in a single edit. */
function changeParents(app: App, dice: Dice): Partial<App> {
  const { parents } = routingOf(app);
  if (parents.length > 1) return routed(app, { parents: [dice.pick(...parents)] });
  const next = another(dice, [ownGateway, ...sharedGateways], parents[0] ?? "");
  return routed(app, { parents: dice.chance(70) ? [...parents, next] : [next] });
}

const guardingList = ({ hasOwnSecurityGroup }: App): string =>
  hasOwnSecurityGroup ? "securityGroups" : "sourceRanges";

export const routeEdits: readonly Edit[] = [
  ...edits.filter(({ name }) => asForIngresses.includes(name)),
  // Pods that are made while no route may use them get no sleep.
  ...edits.filter(({ name }) => name === "deploy").map((one) => ({ ...one, suits: isGranted })),
  edit("backend", 12, always, switchBackend),
  edit("weights", 16, isGranted, shiftWeights),
  edit("parents", 14, isHttp, changeParents),
  edit("listener port", 4, always, (app) => routed(app, { port: routingOf(app).port === 80 ? 8000 : 80 })),
  edit("revoke grant", 3, isGranted, (app) => routed(app, { isGranted: false, share: undefined })),
  edit(
    "grant",
    30,
    (app) => !isGranted(app),
    (app) => routed(app, { isGranted: true }),
  ),
  edit(
    "empty list",
    4,
    (app) => app.hasOwnSecurityGroup || app.clients.length > 0,
    (app) => ({ mistake: { kind: "empty", annotation: guardingList(app), value: "" } }),
  ),
  edit(
    "mistyped backend",
    2,
    (app) => isHttp(app) && routingOf(app).share === undefined,
    mistake({ kind: "mistyped backend" }),
  ),
  edit("mistyped configuration", 3, always, mistake({ kind: "mistyped configuration" })),
  edit(
    "mistyped rule configuration",
    6,
    (app) => app.hasAuthentication && routingOf(app).share === undefined,
    mistake({ kind: "mistyped rule configuration" }),
  ),
  edit("unsupported filter", 3, isHttp, mistake({ kind: "unsupported filter" })),
  edit("oversized rule", 3, isHttp, mistake({ kind: "oversized rule" })),
];

export function firstRouteApps(count: number): App[] {
  return Array.from({ length: count }, (_, index) => {
    const kind = index % 3 === 2 ? "service" : "ingress";
    const className = index % 2 === 1 ? "ballast" : kind === "ingress" ? "alb" : "nlb";
    const parents = [index % 3 === 1 ? (sharedGateways[index % 2] ?? "") : ownGateway];
    return newApp(`route-${index}`, {
      kind,
      targetType: index % 4 === 3 ? "instance" : "ip",
      paths: { "/": index % 4 === 1 ? "green" : "blue" },
      hasTls: index < 4,
      clients: allowLists[index % 4] ?? [],
      routing: { ...firstRouting, className, parents },
    });
  });
}

/** It shows what the others' edits do to a neighbour on the shared Gateways. */
export const uneditedRouteApps = [newApp("route-still", { routing: { ...firstRouting, parents: sharedGateways } })];
