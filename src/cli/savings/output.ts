import { keyOf } from "../../api/ref.ts";
import { formatTime } from "../../api/time.ts";
import { countOf, listInWords } from "../../common/text.ts";
import type { Obstacle } from "../../diagnosis/savings/decide/obstacles.ts";
import type { AdvisedRung, BillPart, Savings, SuggestedGroup } from "../../diagnosis/savings/decide/report.ts";
import type { Unpriced } from "../../diagnosis/savings/survey.ts";
import { describeMoney, describeSources } from "../../scaling/prices/decide/money.ts";
import { labelled, wrapped } from "../labelled.ts";
import { indented, type Line, toned } from "../terminal.ts";

/** As AWS counts it. */
const hoursInMonth = 730;
const mostListed = 10;

const titles: Record<Savings["unfinished"][number], string> = {
  "scale-down": "Nodes that are unneeded already",
  consolidate: "Consolidate, on the instance types that are allowed today",
  types: "Add groups of further types",
  obstacles: "What is in the way",
  spot: "Add Spot groups",
  arm: "Add Arm groups",
};

const marketNames = { "on-demand": "On-Demand", spot: "Spot" };

const rounded = (amount: number): number => Math.round(amount * 1e6) / 1e6;

function sums({ currency }: Savings, hourly: number, sign = ""): string {
  const money = (amount: number): string => sign + describeMoney({ currency, isEstimate: false }, amount);
  return `${money(hourly)} an hour, ${money(hourly * hoursInMonth)} a month`;
}

const share = (part: number, { hourly }: Savings): string => `${hourly > 0 ? Math.round((100 * part) / hourly) : 0}%`;
const nameOf = ({ kind, name }: BillPart["origin"]): string => (kind === "labels" ? name : `${kind} ${name}`);
const more = (all: readonly unknown[]): string[] =>
  all.length > mostListed ? [`And ${all.length - mostListed} more, which -o json lists.`] : [];

function billLines(savings: Savings): Line[] {
  const { hourly, bound, parts, commitments } = savings;
  const ofCommitments =
    rounded(commitments) === 0 ? [] : [`Commitments: ${sums(savings, commitments, commitments > 0 ? "+" : "")}`];
  const ofPart = ({ origin, nodes, unpriced, ...part }: BillPart): string => {
    const cost = unpriced === nodes ? "no price" : sums(savings, part.hourly);
    return `${nameOf(origin)}: ${countOf(nodes, "node")}, ${cost}${unpriced > 0 && unpriced < nodes ? `, and ${unpriced} with no price` : ""}`;
  };
  const ofBound = (least: number): string[] => [
    `${sums(savings, least)}: fractions of today's instance types, filled by the pods' requests. No set of whole nodes of them costs less, commitments aside.`,
  ];
  return [
    ...labelled(
      "Bill",
      [
        toned("strong", sums(savings, hourly)),
        ...parts.slice(0, mostListed).map(ofPart),
        ...more(parts),
        ...ofCommitments,
      ],
      "",
    ),
    ...labelled("Bound", bound === undefined ? [] : ofBound(bound), ""),
    ...labelled("Prices", [`From ${describeSources(savings)}.`], ""),
  ];
}

function groupLine({ nodes, instanceType, market, like }: SuggestedGroup): string {
  return `+ ${instanceType} ${marketNames[market]}, like ${nameOf(like)}: ${countOf(nodes, "node")}`;
}

function rungLines(rung: AdvisedRung, number: number, savings: Savings): Line[] {
  const { step, hourly, evictions, nodesRemoved, nodesAdded, isComplete } = rung;
  const head = toned("strong", `${number}. ${titles[step]}`);
  if (!rung.isTried) return [[head, ": not tried, as no further instance type has a price"]];
  if (hourly === 0) return [[head, isComplete ? ": nothing found" : ": nothing found in the time"]];
  const nodes = `${countOf(nodesRemoved, "node")} removed${nodesAdded > 0 ? `, ${nodesAdded} added` : ""}`;
  const indent = "   ";
  return [
    head,
    ...labelled(
      "saves",
      [toned("good", `${isComplete ? "" : "at least "}${sums(savings, hourly)} (${share(hourly, savings)})`)],
      indent,
    ),
    ...labelled(
      "takes",
      [
        `${countOf(evictions, "eviction")}; ${nodes}${rung.includesSpot ? `, in place of those of step ${number - 1}` : ""}`,
      ],
      indent,
    ),
    ...labelled("how", [...rung.how, ...rung.groups.map(groupLine)], indent),
    ...labelled("caveat", rung.caveats, indent),
  ];
}

function obstacleLines({ subject, reason, hourly, withSpot, nodes, isShared }: Obstacle, savings: Savings): Line[] {
  const held = [
    hourly > 0 && sums(savings, hourly),
    withSpot > hourly && `${sums(savings, withSpot)} with Spot groups`,
  ];
  const kept = nodes.length > 0 ? `It keeps ${listInWords(nodes, "and", 3)}.` : "";
  const notes = [
    `${reason.charAt(0).toUpperCase()}${reason.slice(1)}.`,
    kept,
    isShared ? "Others must go with it." : "",
  ];
  return [
    [toned("strong", `${subject.kind} ${keyOf(subject)}`), ` holds ${held.filter(Boolean).join(", or ")}`],
    ...indented("  ", wrapped(notes.filter(Boolean).join(" "))),
  ];
}

function summaryOf(savings: Savings): string {
  const { rungs, unfinished, hourly } = savings;
  const saved = hourly - (rungs.at(-1)?.billAfter ?? hourly);
  const counted = rungs.filter((_, at) => !rungs[at + 1]?.includesSpot);
  const evictions = counted.reduce((sum, rung) => sum + rung.evictions, 0);
  const found = rungs.some((rung) => rung.hourly > 0)
    ? `All steps save ${sums(savings, saved)} (${share(saved, savings)}), for ${countOf(evictions, "eviction")}.`
    : `No saving was found${unfinished.length > 0 ? " in the time" : ""}.`;
  return `${found} Nothing was changed.`;
}

export function savingsAsText(savings: Savings): Line[] {
  const { rungs, obstacles, unfinished, leftOut, level, at } = savings;
  const part = (title: string, lines: readonly Line[]): Line[] =>
    lines.length > 0 ? ["", toned("strong", title), ...indented("  ", lines)] : [];
  const stopped = `Time ran out. Not evaluated in full: ${unfinished.map((step) => titles[step]).join("; ")}. To plan for longer, raise --timeout.`;
  return [
    ...billLines(savings),
    ...part(
      `Savings at --consolidate=${level}, each on top of those before it`,
      rungs.flatMap((rung, index) => rungLines(rung, index + 1, savings)),
    ),
    ...part("In the way of further savings", [
      ...obstacles.slice(0, mostListed).flatMap((obstacle) => obstacleLines(obstacle, savings)),
      ...more(obstacles),
    ]),
    ...part(
      "Left out",
      leftOut.flatMap((text) => wrapped(text).map((line, index) => `${index === 0 ? "-" : " "} ${line}`)),
    ),
    "",
    ...(unfinished.length > 0 ? wrapped(stopped).map((line) => toned("warning", line)) : []),
    toned("faint", `This is the cluster at ${formatTime(at)}. Demand at other hours may differ.`),
    toned("strong", summaryOf(savings)),
  ];
}

export function savingsAsJson({
  at,
  currency,
  sources,
  level,
  hourly,
  bound,
  parts,
  commitments,
  rungs,
  obstacles,
  unfinished,
  leftOut,
}: Savings): object {
  const money = (amount: number): object => ({ hourly: rounded(amount), monthly: rounded(amount * hoursInMonth) });
  return {
    ...{ at: formatTime(at), currency, level },
    sources: sources.map((source) => ({
      kind: source.kind,
      at: source.at === undefined ? null : formatTime(source.at),
    })),
    bill: {
      ...money(hourly),
      parts: parts.map((part) => ({ ...part, ...money(part.hourly) })),
      commitments: money(commitments),
    },
    bound: bound === undefined ? null : money(bound),
    steps: rungs.map(({ hourly: saving, billAfter, ...rung }) => ({
      ...rung,
      saving: money(saving),
      billAfter: money(billAfter),
    })),
    obstacles: obstacles.map(({ hourly: holds, withSpot, ...obstacle }) => ({
      ...obstacle,
      holds: money(holds),
      holdsWithSpot: money(withSpot),
    })),
    ...{ unfinished, leftOut },
  };
}

export function howToGetPrices({ wanted, reasons }: Unpriced): string {
  const listed = (key: "onDemand" | "spot"): string[] =>
    wanted[key].length > 0 ? [`  ${key}:`, ...wanted[key].toSorted().map((type) => `    ${type}: PRICE`)] : [];
  const types = [...listed("onDemand"), ...listed("spot")];
  if (types.length === 0)
    return "No node has a label of its instance type, so there is nothing to price. Check --context.";
  return [
    "No node has a price, so no bill or saving can be shown.",
    ...reasons,
    "Use AWS credentials that allow pricing:GetProducts and ec2:DescribeSpotPriceHistory. Or pass --prices=FILE, with the hourly price of these types and of any others to try:",
    ...types,
  ].join("\n");
}
