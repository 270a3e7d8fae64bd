// Made-up prices and demand, for when no data is given. They resemble real ones, and measure nothing real.
import { Dice } from "../../sandbox/dice.ts";
import {
  cpusBySize,
  families,
  hourSeconds,
  type Inputs,
  measuredHours,
  networkOf,
  type PricedType,
  type TraceEvent,
  type TraceName,
  type Workload,
} from "./inputs.ts";

const gibPerCpu = { c6a: 2, m6a: 4, r6a: 8 };
const lastSecond = measuredHours.to * hourSeconds;

function madeUpTypes(): PricedType[] {
  return families.flatMap((family) =>
    Object.entries(cpusBySize).map(([size, cpus]) => {
      const memoryMiB = cpus * gibPerCpu[family] * 1024;
      const { interfaces, addressesPerInterface } = networkOf(cpus);
      const pods = interfaces * (addressesPerInterface - 1) + 2;
      const allocatable = {
        cpuMilli: cpus * 997 - 70,
        memoryMiB: Math.floor(memoryMiB * 0.93) - 350 - 11 * pods,
        pods,
      };
      const hourly = (cpus * (30 + 4 * gibPerCpu[family])) / 1000;
      return { name: `${family}.${size}`, cpus, memoryMiB, allocatable, hourly };
    }),
  );
}

/** A third are lone replicas, a quarter have a fixed size, and the rest follow a daily cycle with noise. */
function deploymentEvents(dice: Dice, index: number): TraceEvent[] {
  const cpuMilli = dice.pick(100, 250, 250, 500, 500, 1000, 2000);
  const memoryMiB = Math.round(cpuMilli * 1.024 * dice.pick(1, 2, 4, 4, 8));
  const isLone = index % 3 === 0;
  const workload: Workload = { name: `app-${index}`, kind: "Deployment", cpuMilli, memoryMiB, isLone };
  const start = dice.int(0, 1800);
  const rollouts = dice.chance(40)
    ? [{ second: dice.int(hourSeconds, lastSecond), workload, replicas: "rollout" as const }]
    : [];
  if (isLone || dice.chance(38))
    return [{ second: start, workload, replicas: isLone ? 1 : dice.int(2, 6) }, ...rollouts];
  const [peak, peakSecond] = [dice.int(6, 40), dice.int(12, 16) * hourSeconds];
  const events: TraceEvent[] = [];
  for (let second = start; second < lastSecond; second += dice.int(1800, 7200)) {
    const share = 0.65 + 0.35 * Math.cos((2 * Math.PI * (second - peakSecond)) / (24 * hourSeconds));
    events.push({ second, workload, replicas: Math.max(2, Math.round((peak * share * dice.int(90, 110)) / 100)) });
  }
  return [...events, ...rollouts];
}

/** A few run all day. Most of the others last minutes. */
function jobEvents(dice: Dice, index: number): TraceEvent[] {
  const cpuMilli = dice.pick(3000, 4000, 6000, 8000, 12_000, 16_000, 24_000);
  const memoryMiB = Math.round(cpuMilli * 1.024 * dice.pick(1.5, 2, 3, 4));
  const workload: Workload = { name: `job-${index}`, kind: "Job", cpuMilli, memoryMiB, isLone: false };
  const isResident = index % 20 === 0;
  const start = isResident ? 0 : dice.int(0, lastSecond);
  const seconds = isResident ? lastSecond : dice.pick(2, 2, 5, 5, 10, 30, 120) * dice.int(45, 120);
  return [
    { second: start, workload, replicas: 1 },
    { second: start + seconds, workload, replicas: 0 },
  ];
}

/** @param size how many Deployments or Jobs */
export function seededInputs(trace: TraceName, seed: number, size = trace === "services" ? 80 : 400): Inputs {
  const dice = new Dice(`${trace}/${seed}`);
  const eventsOf = trace === "services" ? deploymentEvents : jobEvents;
  const events = Array.from({ length: size }, (_, index) => eventsOf(dice, index)).flat();
  return { types: madeUpTypes(), events: events.sort((a, b) => a.second - b.second) };
}
