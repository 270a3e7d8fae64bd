// The sequence as data. It depends on the seed alone, so every controller is given the same one.
import { Dice } from "../../dice.ts";
import { type App, newApp } from "./app.ts";
import { afterMistake, allowLists, creation, type Edit, edits, groups, ownedGroups } from "./edits.ts";
import { firstRouteApps, routeEdits, uneditedRouteApps } from "./route-edits.ts";

export type ClusterEvent = "scale-up" | "scale-down" | "interruption" | "restart" | "retirement" | "consolidation";

/** Operations of one queue run in order. Those of different queues overlap. */
export type Operation = { readonly queue: string; readonly name: string } & (
  | { readonly kind: "edit"; readonly app: App }
  | { readonly kind: ClusterEvent }
);

export interface Sequence {
  readonly apps: readonly App[];
  readonly nodes: number;
  readonly operations: readonly Operation[];
}

const [fewestNodes, mostNodes] = [3, 5];

function editOf(app: App, dice: Dice): Operation & { app: App } {
  const usual = app.routing ? routeEdits : edits;
  const suitable = app.isExposed ? (app.mistake ? afterMistake : usual).filter(({ suits }) => suits(app)) : [creation];
  const { name, change } = dice.pick(...suitable.flatMap((one) => Array<Edit>(one.weight).fill(one)));
  return { kind: "edit", queue: app.name, name, app: { ...app, ...change(app, dice) } };
}

function firstApps(count: number): App[] {
  return Array.from({ length: count }, (_, index) =>
    newApp(`app-${index}`, {
      ...(index % 5 === 3 ? { kind: "service" } : { group: groups[index % 3] }),
      targetType: index % 4 === 2 ? "instance" : "ip",
      hasTls: index % 2 === 0 || index === 1,
      clients: allowLists[index % 4] ?? [],
      ownedGroup: ownedGroups[index - 1],
      annotatesRanges: index % 10 === 3,
    }),
  );
}

/** Never edited. Each keeps its group and both ports in being, so that no queue's outcome depends on another's pace. */
const unedited = groups.flatMap((group) => (group ? [newApp(`app-${group}`, { group, hasTls: true })] : []));

export interface SequenceOptions {
  readonly seed: string;
  /** How many are served by an Ingress or Service, and how many by a route. */
  readonly apps: number;
  readonly routeApps?: number;
  readonly length: number;
  /** How many operations to leave out at the start. The fixture is set as they would have left it. */
  readonly skip?: number;
  /** The share of operations that concern nodes or the controller. */
  readonly eventPercent?: number;
  /** Half of the scale-ups and scale-downs are made with a move. The rest of the sequence stays the same. */
  readonly moves?: boolean;
}

const moveFor = { "scale-up": "retirement", "scale-down": "consolidation" } as const;

export function generate(options: SequenceOptions): Sequence {
  const { seed, apps: count, routeApps = 0, length, skip = 0, eventPercent = 5 } = options;
  const dice = new Dice(seed);
  const moveDice = new Dice(`${seed}/moves`);
  const apps = new Map([...firstApps(count), ...firstRouteApps(routeApps)].map((app) => [app.name, app]));
  let nodes = fewestNodes + 1;
  const next = (): Operation => {
    if (!dice.chance(eventPercent)) {
      const operation = editOf(dice.pick(...apps.values()), dice);
      apps.set(operation.queue, operation.app);
      return operation;
    }
    const resize = dice.int(fewestNodes, mostNodes - 1) >= nodes ? "scale-up" : "scale-down";
    const kind = dice.pick<ClusterEvent>(resize, resize, resize, "interruption", "restart");
    nodes += Number(kind === "scale-up") - Number(kind === "scale-down");
    if (options.moves && kind === resize && moveDice.chance(50))
      return { kind: moveFor[resize], name: moveFor[resize], queue: "nodes" };
    return { kind, name: kind, queue: kind === "restart" ? "controller" : "nodes" };
  };
  for (let index = 0; index < skip; index++) next();
  const fixture = [...apps.values()].map((app) => ({ ...app, mistake: undefined }));
  const bystanders = [...(count > 0 ? unedited : []), ...(routeApps > 0 ? uneditedRouteApps : [])];
  return { apps: [...bystanders, ...fixture], nodes, operations: Array.from({ length }, next) };
}
