import { minutes, seconds } from "../../common/clock.ts";
import { messageOf } from "../../common/errors.ts";
import { WarnOnce } from "../../common/log.ts";
import { type StateLocation, StateRecord } from "../../kube/state.ts";
import type { ControllerContext } from "../../runtime/controller.ts";
import type { CostInput } from "./decide/cost.ts";
import { describeSources } from "./decide/money.ts";
import type { Prices } from "./decide/prices.ts";
import { CostMetrics } from "./metrics.ts";
import type { PriceText } from "./price-file.ts";
import type { PriceReader } from "./reader.ts";
import { priceFileFormat, pricesFormat, type StoredPrices } from "./stored-prices.ts";

interface PublisherDeps extends Pick<ControllerContext, "clock" | "log" | "metrics" | "signal"> {
  readonly prices: PriceReader;
}

const showEveryMs = seconds(30);

/** What the leader does with prices beside deciding: it says which are in use, exports the cost, and stores them. */
export class PricePublisher {
  readonly #deps: PublisherDeps;
  readonly #metrics: CostMetrics;
  readonly #awsRecord: StateRecord<StoredPrices>;
  readonly #fileRecord: StateRecord<PriceText>;
  readonly #warning = new WarnOnce();
  #shown: { readonly prices: Prices; readonly at: number } | undefined;
  #told: string | undefined;
  #stored: Prices | undefined;
  #storeAt = 0;

  constructor(deps: PublisherDeps, location: StateLocation) {
    this.#deps = deps;
    this.#metrics = new CostMetrics(deps.metrics);
    this.#awsRecord = new StateRecord(location, pricesFormat);
    this.#fileRecord = new StateRecord(location, priceFileFormat);
    // Two replicas that both showed the bill would double it.
    deps.signal.addEventListener("abort", () => this.#metrics.clear(), { once: true });
  }

  /**
   * Never throws.
   * @param input undefined while nothing uses prices
   */
  async publish(input: CostInput | undefined): Promise<void> {
    const { clock, signal } = this.#deps;
    if (!input || signal.aborted) {
      if (this.#shown) this.#metrics.clear();
      this.#shown = undefined;
      return;
    }
    const { prices } = input;
    if (this.#shown?.prices !== prices || clock.now() - this.#shown.at >= showEveryMs) {
      this.#metrics.show(input);
      this.#shown = { prices, at: clock.now() };
    }
    this.#tell(prices);
    if (this.#stored !== prices && clock.now() >= this.#storeAt) await this.#store(prices);
  }

  /** Not for each new reading from the same source, which would be a line an hour. */
  #tell(prices: Prices): void {
    const news = prices.sources.map(({ kind, at }) => (kind === "file" ? at : kind)).join();
    if (news === this.#told) return;
    this.#told = news;
    this.#deps.log.info({ sources: prices.sources.map(({ kind }) => kind) }, `Using ${describeSources(prices)}.`);
  }

  async #store(prices: Prices): Promise<void> {
    const { clock, log } = this.#deps;
    const { aws, file } = this.#deps.prices.lastGood;
    try {
      if (aws) await this.#awsRecord.write(aws);
      if (file) await this.#fileRecord.write({ name: file.name, text: file.text, at: file.at });
      this.#stored = prices;
      this.#warning.reset();
    } catch (error) {
      this.#storeAt = clock.now() + minutes(1);
      log[this.#warning.levelFor(messageOf(error))]({ error: messageOf(error) }, "The prices could not be stored");
    }
  }
}
