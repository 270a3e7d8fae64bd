// What the owners of Ingresses and Services do to them.
import type { Dice } from "../../dice.ts";
import { sourceRangesKey } from "../declared.ts";
import {
  type App,
  accessOf,
  type Colour,
  colours,
  hasConditions,
  hasOwnGroupInUse,
  internalGroup,
  type MistakenEdit,
  other,
  ports,
  setsSharedValues,
} from "./app.ts";

export interface Edit {
  readonly name: string;
  readonly weight: number;
  readonly suits: (app: App) => boolean;
  readonly change: (app: App, dice: Dice) => Partial<App>;
}

export const always = (): boolean => true;
const isIngress = ({ kind }: App): boolean => kind === "ingress";
const isInOwnGroup = ({ group, ownedGroup }: App): boolean => group !== undefined && group === ownedGroup;
const isAlone = ({ group }: App): boolean => group === undefined;
/** In each of these, one app sets the allow-list and the web ACL. */
export const ownedGroups = ["east", internalGroup];
export const groups = [undefined, ...ownedGroups, "west"];
const subpaths = ["/api", "/api/admin", "/static"];
export const allowLists = [["203.0.113.0/24"], ["203.0.113.0/25", "192.0.2.0/24"], ["192.0.2.0/25"]];
const clientLists = [[], ["0.0.0.0/0"], ...allowLists];

function deploy(app: App, dice: Dice): Partial<App> {
  const colour = dice.pick<Colour>(...Object.values(app.paths));
  return { revisions: { ...app.revisions, [colour]: app.revisions[colour] + 1 } };
}

function switchBackend({ paths }: App, dice: Dice): Partial<App> {
  const [path, colour] = dice.pick(...Object.entries(paths));
  return { paths: { ...paths, [path]: other(colour) } };
}

function togglePath({ paths }: App, dice: Dice): Partial<App> {
  const path = dice.pick(...subpaths);
  const { [path]: present, ...rest } = paths;
  return { paths: present ? rest : { ...paths, [path]: dice.pick(...colours) } };
}

export const another = <T>(dice: Dice, choices: readonly T[], current: T): T =>
  dice.pick(...choices.filter((choice) => `${choice}` !== `${current}`));

/**
 * What a move does must not depend on how far another queue has come. So an app that leaves an owned group sets its own
 * access, and an owner joins its group with both ports and no shared value.
 */
function move(app: App, dice: Dice): Partial<App> {
  if (ownedGroups.includes(app.group ?? "")) {
    return { group: undefined, clients: dice.pick(["0.0.0.0/0"], ...allowLists), hasWebAcl: app.hasWebAcl ?? false };
  }
  const group = app.ownedGroup && dice.chance(50) ? app.ownedGroup : another(dice, groups, app.group);
  return isInOwnGroup({ ...app, group }) ? { group, hasTls: true, clients: [], hasWebAcl: undefined } : { group };
}

/** A list is mostly for the internet, and is dropped with it. */
function switchSchemeAndClients({ isInternal, clients }: App, dice: Dice): Partial<App> {
  const usual = isInternal ? dice.pick(...allowLists) : [];
  return { isInternal: !isInternal, clients: dice.chance(75) ? usual : another(dice, clientLists, clients) };
}

function emptyValue(app: App, dice: Dice): Partial<App> {
  // The API server refuses an empty list of source ranges.
  const [annotation] = dice.pick(
    ...Object.entries(accessOf(app)).filter(([key, value]) => value && key !== sourceRangesKey && value !== "[]"),
  );
  return {
    mistake: { kind: "empty", annotation, value: /cidrs|groups/.test(annotation) ? dice.pick("", " , ") : "" },
  };
}

export const mistake = (made: MistakenEdit) => (): Partial<App> => ({ mistake: made });
const setsClients = (app: App): boolean => setsSharedValues(app) && !hasOwnGroupInUse(app);

/** Whether its list can be narrowed while the mistake stands. */
function canNarrow(app: App): boolean {
  const { mistake: made } = app;
  const isHeld =
    made?.kind === "other scheme" ||
    made?.kind === "mistyped configuration" ||
    (made?.kind === "empty" && ["inbound-cidrs", "sourceRanges"].includes(made.annotation));
  return setsClients(app) && app.clients.length > 0 && !isHeld;
}

export const edit = (name: string, weight: number, suits: Edit["suits"], change: Edit["change"]): Edit => ({
  name,
  weight,
  suits,
  change,
});

export const edits: readonly Edit[] = [
  edit("deploy", 16, always, deploy),
  edit("replicas", 6, always, ({ replicas }) => ({ replicas: replicas === 2 ? 3 : 2 })),
  edit("backend", 12, (app) => isIngress(app) && !app.isRestricted, switchBackend),
  edit("path", 16, isIngress, togglePath),
  edit(
    "listener",
    6,
    (app) => !app.hasAuthentication && !isInOwnGroup(app),
    ({ hasTls }) => ({ hasTls: !hasTls }),
  ),
  edit(
    "authentication",
    10,
    (app) => isIngress(app) && app.hasTls,
    ({ hasAuthentication }) => ({ hasAuthentication: !hasAuthentication }),
  ),
  edit("target port", 5, always, (app, dice) => ({ targetPort: another(dice, ports, app.targetPort) })),
  edit("target type", 5, always, ({ targetType }) => ({ targetType: targetType === "ip" ? "instance" : "ip" })),
  edit("clients", 12, setsClients, (app, dice) => ({ clients: another(dice, clientLists, app.clients) })),
  edit("security groups", 5, isAlone, (app) => ({ hasOwnSecurityGroup: !app.hasOwnSecurityGroup })),
  edit("scheme", 3, isAlone, ({ isInternal }) => ({ isInternal: !isInternal })),
  edit("scheme and clients", 6, (app) => isAlone(app) && setsClients(app), switchSchemeAndClients),
  edit("source condition", 4, isIngress, ({ isRestricted }) => ({ isRestricted: !isRestricted })),
  edit(
    "web ACL",
    4,
    (app) => isIngress(app) && setsSharedValues(app),
    ({ hasWebAcl }) => ({ hasWebAcl: !hasWebAcl }),
  ),
  edit(
    "mutual TLS",
    4,
    (app) => isIngress(app) && isAlone(app) && app.hasTls,
    ({ hasMutualTls }) => ({ hasMutualTls: !hasMutualTls }),
  ),
  // Without their annotations these two are left as they are, and would hold the move.
  edit("group", 8, (app) => isIngress(app) && !(isAlone(app) && (app.hasWebAcl || app.hasMutualTls)), move),
  edit(
    "group order",
    8,
    (app) => !isAlone(app),
    (app, dice) => ({ order: another(dice, [-1, 0, 1, 2], app.order) }),
  ),
  edit("delete", 3, isIngress, () => ({ isExposed: false })),
  edit("empty value", 8, always, emptyValue),
  edit("mistyped backend", 2, isIngress, mistake({ kind: "mistyped backend" })),
  edit("orphaned conditions", 5, hasConditions, mistake({ kind: "orphaned conditions" })),
  edit(
    "newcomer's scheme",
    2,
    (app) => isIngress(app) && isAlone(app),
    ({ isInternal }) => ({ mistake: { kind: "other scheme", group: isInternal ? "east" : internalGroup } }),
  ),
];
export const afterMistake = [
  edit("undo", 2, always, () => ({ mistake: undefined })),
  edit("narrow beside a mistake", 1, canNarrow, ({ clients: [first = ""] }) => ({
    clients: [first.replace("0.0.0.0", "203.0.113.0").replace(/\d+$/, "26")],
  })),
];
export const creation = edit("create", 1, always, () => ({ isExposed: true }));
