import type { AwsClients } from "../../aws/clients.ts";
import type { ProblemDetails } from "../../changes/problem.ts";
import { type Clock, endsWithin, minutes, seconds } from "../../common/clock.ts";
import { messageOf } from "../../common/errors.ts";
import type { Logger } from "../../common/log.ts";
import { type StateFormat, type StateLocation, StateRecord } from "../../kube/state.ts";
import {
  type Answers,
  currencyIn,
  marketsOf,
  onDemandPrices,
  type PriceApis,
  priceActions,
  spotPrices,
} from "./aws-prices.ts";
import { BackgroundReading } from "./background-reading.ts";
import { estimatedPrices, type Market, type PriceSource, type Prices, pricesFrom } from "./decide/prices.ts";
import { leftBy, mergeSpot, type Wanted } from "./decide/wanted.ts";
import { PriceFile, type PriceFileReading, type PriceText, readingOf } from "./price-file.ts";
import { invalidFile, unlisted, unreadFromAws } from "./problems.ts";
import { priceFileFormat, pricesFormat, type StoredPrices } from "./stored-prices.ts";

export interface PriceReaderOptions {
  readonly clock: Clock;
  readonly log: Logger;
  readonly signal: AbortSignal;
  readonly region: string;
  /** Without it, only the file and the last good reading count. */
  readonly aws: AwsClients | undefined;
  /** A path, or the text of a file that only the controller's pod has. */
  readonly file: string | PriceText | undefined;
  /** Where the leader keeps the last good readings. */
  readonly stored: StateLocation | undefined;
}

/** How long a one-shot command waits for AWS. */
const patienceMs = seconds(30);

/** None if the file leaves nothing of it in use. */
function sourceOf(
  { reading, isCurrent }: Partial<Pick<BackgroundReading<unknown>, "reading" | "isCurrent">> = {},
  ofFile: Readonly<Record<string, unknown>> = {},
): { kind: PriceSource["kind"]; at: number }[] {
  const isUsed = reading && Object.keys(reading.values).some((type) => typeof ofFile[type] !== "number");
  return isUsed ? [{ kind: isCurrent ? "aws" : "stored", at: reading.at }] : [];
}

/** Prices from the user's file, then AWS, then the last good reading. It writes nothing. */
export class PriceReader {
  readonly #options: PriceReaderOptions;
  readonly #file: Pick<PriceFile, "reading" | "fault" | "refresh">;
  readonly #onDemand: BackgroundReading<number>;
  readonly #spot: BackgroundReading<Record<string, number>>;
  readonly #markets: BackgroundReading<Market>;
  /** What the file leaves to AWS. */
  #asked: Wanted = { onDemand: [], spot: [], instances: [] };
  #recallAt = 0;
  #built: { readonly from: readonly unknown[]; readonly prices: Prices } | undefined;

  /** @throws UserError for a mistake in a file that is given as text */
  constructor(options: PriceReaderOptions) {
    const { clock, file, aws, region, signal } = options;
    const every = <T>(everyMs: number, read: (apis: PriceApis, names: readonly string[]) => Answers<T>) =>
      new BackgroundReading<T>({
        clock,
        everyMs,
        async *read(names) {
          if (aws) yield* read({ aws, region, signal }, names);
        },
      });
    this.#options = options;
    this.#file =
      typeof file === "string"
        ? new PriceFile(file)
        : { reading: file && readingOf(file), fault: undefined, refresh: async () => {} };
    this.#onDemand = every(minutes(12 * 60), onDemandPrices);
    this.#spot = every(minutes(60), (apis, types) => spotPrices(apis, types, clock.now()));
    this.#markets = every(Number.POSITIVE_INFINITY, marketsOf);
  }

  /** The same object until a source changes. */
  get prices(): Prices {
    const markets = [this.#onDemand, this.#spot, this.#markets];
    const from = [this.#file.reading, ...markets.flatMap(({ reading, isCurrent }) => [reading, isCurrent])];
    if (this.#built?.from.every((part, at) => part === from[at])) return this.#built.prices;
    this.#built = { from, prices: this.#build() };
    return this.#built.prices;
  }

  /** What the leader stores. */
  get lastGood(): { readonly aws: StoredPrices | undefined; readonly file: PriceFileReading | undefined } {
    const { region } = this.#options;
    const [onDemand, spot] = [this.#onDemand.reading, this.#spot.reading];
    const isNews = this.#onDemand.isCurrent || this.#spot.isCurrent;
    return {
      aws: isNews ? { region, currency: currencyIn(region), onDemand, spot } : undefined,
      file: this.#file.reading,
    };
  }

  /** The IAM actions that the prices last wanted need. */
  get actions(): string[] {
    const parts = this.#sharesCurrency() ? (["onDemand", "spot"] as const) : [];
    return parts.filter((part) => this.#asked[part].length > 0).map((part) => priceActions[part]);
  }

  get problems(): ProblemDetails[] {
    const { fault, reading: file } = this.#file;
    const markets = [
      { market: "On-Demand", key: "onDemand", source: this.#onDemand },
      { market: "Spot", key: "spot", source: this.#spot },
    ] as const;
    return [
      ...(fault ? [invalidFile(fault, file)] : []),
      ...markets.flatMap(({ market, key, source }) => [
        ...(this.#sharesCurrency() ? unreadFromAws(`AWS's ${market} prices`, source, this.#asked[key]) : []),
        ...unlisted({
          ...{ market, key, file: file?.table, isAwsAsked: this.#sharesCurrency() },
          types: this.#asked[key].filter((type) => !this.#sharesCurrency() || source.lacks(type)),
        }),
      ]),
      ...unreadFromAws("The markets of the instances in blended groups", this.#markets, this.#asked.instances),
    ];
  }

  /**
   * For a controller's start. A file that has gone bad since it was last stored does not stop it.
   * @throws UserError
   */
  async open(): Promise<void> {
    const file = this.#file;
    await file.refresh();
    if (!file.fault || file.reading) return;
    const stored = await this.#read(priceFileFormat).catch(() => undefined);
    if (!stored || stored.name !== this.#options.file) throw file.fault;
    file.reading = readingOf(stored);
  }

  /** Never waits for AWS: what is asked for now is in the prices of a later call. */
  async refresh(wanted: Wanted): Promise<Prices> {
    await this.#file.refresh();
    this.#asked = leftBy(this.#file.reading?.table ?? {}, wanted);
    const asked = this.#sharesCurrency() ? this.#asked : { onDemand: [], spot: [] };
    if (asked.onDemand.length + asked.spot.length > 0) await this.#recall();
    if (this.#options.aws) {
      this.#onDemand.want(asked.onDemand);
      this.#spot.want(asked.spot);
      this.#markets.want(wanted.instances);
    }
    return this.prices;
  }

  /** Resolves once no call to AWS is under way. */
  async settled(): Promise<void> {
    await Promise.all([this.#onDemand.running, this.#spot.running, this.#markets.running]);
  }

  /**
   * For one-shot commands: waits for AWS, though not for ever. `problems` then says what is missing.
   * @throws UserError for a file that cannot be used
   */
  async load(wanted: Wanted): Promise<Prices> {
    await this.refresh(wanted);
    if (this.#file.fault && !this.#file.reading) throw this.#file.fault;
    await endsWithin(this.#options.clock, patienceMs, this.settled());
    return this.prices;
  }

  #sharesCurrency(): boolean {
    const ofAws = currencyIn(this.#options.region);
    return (this.#file.reading?.table.currency ?? ofAws) === ofAws;
  }

  #build(): Prices {
    const file = this.#file.reading;
    const [onDemand, spot] = this.#sharesCurrency() ? [this.#onDemand, this.#spot] : [];
    const table = {
      ...file?.table,
      currency: file?.table.currency ?? currencyIn(this.#options.region),
      onDemand: { ...onDemand?.reading?.values, ...file?.table.onDemand },
      spot: mergeSpot(spot?.reading?.values, file?.table.spot),
    };
    if (Object.keys(table.onDemand).length + Object.keys(table.spot).length === 0) return estimatedPrices;
    const ofAws = [sourceOf(onDemand, file?.table.onDemand), sourceOf(spot, file?.table.spot)].flat();
    const sources: PriceSource[] = file ? [{ kind: "file", at: file.at }] : [];
    for (const kind of ["aws", "stored"] as const) {
      const times = ofAws.filter((source) => source.kind === kind).map(({ at }) => at);
      if (times.length > 0) sources.push({ kind, at: Math.min(...times) });
    }
    const markets = new Map(Object.entries(this.#markets.reading?.values ?? {}));
    return pricesFrom(table, { sources, markets, spotOfAws: spot?.reading?.values });
  }

  async #read<T>(format: StateFormat<T>): Promise<T | undefined> {
    const { stored: location, log } = this.#options;
    const stored = location && (await new StateRecord(location, format).read());
    if (stored && "reason" in stored) log.warn(`The last good prices are left out. ${stored.reason}`);
    return stored?.state === "read" ? stored.value : undefined;
  }

  async #recall(): Promise<void> {
    const { clock, log, region } = this.#options;
    if (clock.now() < this.#recallAt) return;
    try {
      const stored = await this.#read(pricesFormat);
      this.#recallAt = Number.POSITIVE_INFINITY;
      if (stored?.region !== region || stored.currency !== currencyIn(region)) return;
      this.#onDemand.reading ??= stored.onDemand;
      this.#spot.reading ??= stored.spot;
    } catch (error) {
      this.#recallAt = clock.now() + minutes(1);
      log.debug({ error: messageOf(error) }, "The last good prices could not be read yet");
    }
  }
}
