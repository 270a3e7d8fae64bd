import type { Filter } from "@aws-sdk/client-ec2";
import type { Tags } from "../tags.ts";
import { matchesWildcard } from "../wildcard.ts";
import { refuse } from "../wire/errors.ts";
import type { Page, Request } from "../wire/service.ts";

type Found = string | number | boolean | undefined;

/** The filters that an operation knows, each giving the value or values that it compares. */
export type FilterTable<T> = Record<string, (item: T) => Found | readonly Found[]>;

const mostFilterValues = 200;

function readerOf<T>(name: string, table: FilterTable<T>, tagsOf: (item: T) => Tags): FilterTable<T>[string] {
  if (name.startsWith("tag:")) return (item) => tagsOf(item)[name.slice("tag:".length)];
  if (name === "tag-key") return (item) => Object.keys(tagsOf(item));
  if (name === "tag-value") return (item) => Object.values(tagsOf(item));
  const reader = Object.hasOwn(table, name) ? table[name] : undefined;
  return reader ?? refuse("InvalidParameterValue", `The filter '${name}' is invalid`);
}

/** Filters are joined by AND, and the values of one by OR. Values are case-sensitive and may hold wildcards. */
export function applyFilters<T>(
  items: Iterable<T>,
  filters: readonly Filter[] | undefined,
  table: FilterTable<T>,
  tagsOf: (item: T) => Tags = () => ({}),
): T[] {
  if ((filters ?? []).flatMap(({ Values = [] }) => Values).length > mostFilterValues) {
    refuse(
      "FilterLimitExceeded",
      `The maximum number of filter values specified on a single call is ${mostFilterValues}`,
    );
  }
  const tests = (filters ?? []).map(({ Name = "", Values = [] }) => {
    const read = readerOf(Name, table, tagsOf);
    const exact = new Set(Values);
    const patterns = Values.filter((value) => /[*?]/.test(value));
    const matches = (found: Found): boolean =>
      found !== undefined &&
      (exact.has(`${found}`) || patterns.some((pattern) => matchesWildcard(pattern, `${found}`)));
    return (item: T): boolean => {
      const found = read(item);
      return typeof found === "object" ? found.some(matches) : matches(found);
    };
  });
  return [...items].filter((item) => tests.every((test) => test(item)));
}

interface Listing<T> {
  readonly from: ReadonlyMap<string, T>;
  readonly ids: readonly string[] | undefined;
  /** The code for an ID that does not exist. One such ID fails the whole call. */
  readonly notFound: string;
  readonly filters: FilterTable<T>;
}

/** What every EC2 Describe operation does: pick by ID, filter, and page. */
export function describe<T extends { id: string; tags: Tags }>(
  input: { Filters?: Filter[]; MaxResults?: number; NextToken?: string },
  request: Request,
  { from, ids = [], notFound, filters }: Listing<T>,
): Page<T> {
  const { MaxResults } = input;
  if (MaxResults !== undefined && ids.length > 0) {
    refuse("InvalidParameterCombination", "A list of IDs cannot be used with the parameter maxResults");
  }
  if (MaxResults !== undefined && (MaxResults < 5 || MaxResults > 1000)) {
    refuse(
      "InvalidParameterValue",
      `Value ( ${MaxResults} ) for parameter maxResults is invalid. Expecting 5 to 1000.`,
    );
  }
  const missing = ids.filter((id) => !from.has(id));
  if (missing.length === 1) refuse(notFound, `The ID '${missing[0]}' does not exist`);
  if (missing.length > 1) refuse(notFound, `The IDs '${missing.join(", ")}' do not exist`);
  const chosen = ids.length > 0 ? [...new Set(ids)].flatMap((id) => from.get(id) ?? []) : from.values();
  const items = applyFilters(chosen, input.Filters, filters, (item) => item.tags);
  if (ids.length > 0) return { items, next: undefined };
  return request.page(items, {
    token: input.NextToken,
    size: MaxResults ?? Number.POSITIVE_INFINITY,
    key: ({ id }) => id,
  });
}
