import { z } from "zod";
import { canonicalJson, sameValue } from "../../../common/digest.ts";
import { parseJson } from "../../../common/json.ts";

/** How the claims of several members on one setting are reconciled. */
type Agreement = "equal" | "equal in any order" | "equal key by key" | "none";

interface Setting<T> {
  readonly schema: z.ZodType<T>;
  readonly agreement: Agreement;
}

const setting = <T>(schema: z.ZodType<T>, agreement: Agreement = "equal"): Setting<T> => ({ schema, agreement });

const text = z.string();
const texts = z.array(text).readonly();
const number = z.number();
const yesOrNo = z.boolean();
const pairs = z.record(text, text).readonly();
const scheme = z.enum(["internal", "internet-facing"]);
const webProtocol = z.enum(["HTTP", "HTTPS"]);

/** The names are stored in members' records and shown in messages, so most are those of the annotations. */
const table = {
  "group.order": setting(number, "none"),
  "by-class-annotation": setting(yesOrNo, "none"),
  /** The record was pieced together from AWS. */
  inferred: setting(yesOrNo, "none"),

  "load-balancer-name": setting(text),
  scheme: setting(scheme),
  "ip-address-type": setting(z.enum(["ipv4", "dualstack", "dualstack-without-public-ipv4"])),
  subnets: setting(z.union([texts, z.record(text, texts).readonly()]), "equal in any order"),
  "security-groups": setting(texts, "equal in any order"),
  "manage-backend-security-group-rules": setting(yesOrNo),
  tags: setting(pairs, "equal key by key"),
  "load-balancer-attributes": setting(pairs, "equal key by key"),
  "customer-owned-ipv4-pool": setting(text),
  "ipam-ipv4-pool-id": setting(text),
  "minimum-load-balancer-capacity": setting(number),
  "wafv2-acl-arn": setting(text),
  /** Resolved to an ARN. */
  "wafv2-acl-name": setting(text),
  "shield-advanced-protection": setting(yesOrNo),
  "ssl-redirect": setting(number),
  "class-attributes": setting(pairs, "none"),
  "class-capacity": setting(number, "none"),
  "class-ipam-pool": setting(text, "none"),

  // By port.
  "listen-ports": setting(webProtocol),
  "inbound-cidrs": setting(texts, "equal in any order"),
  "security-group-prefix-lists": setting(texts, "equal in any order"),
  certificates: setting(texts, "none"),
  "ssl-policy": setting(text),
  "mutual-authentication": setting(
    z.object({
      mode: z.enum(["off", "passthrough", "verify"]),
      trustStoreArn: text.optional(),
      ignoreExpiry: yesOrNo.optional(),
      advertiseCaNames: z.enum(["on", "off"]).optional(),
    }),
  ),
  "listener-attributes": setting(pairs, "equal key by key"),
  "class-listener-attributes": setting(pairs, "none"),
  /** The member's own key, so that any two disagree. */
  defaultBackend: setting(text),

  "enable-frontend-nlb": setting(yesOrNo),
  "frontend-nlb-scheme": setting(scheme),
  "frontend-nlb-subnets": setting(texts, "equal in any order"),
  "frontend-nlb-security-groups": setting(texts, "equal in any order"),
  "frontend-nlb-eip-allocations": setting(texts, "equal in any order"),
  "frontend-nlb-attributes": setting(pairs),
  "frontend-nlb-tags": setting(pairs),
  // By the frontend's port.
  "frontend-nlb-listener-port-mapping": setting(number),
  "frontend-nlb-healthcheck": setting(
    z
      .object({
        port: text,
        protocol: webProtocol,
        path: text,
        successCodes: text,
        intervalSeconds: number,
        timeoutSeconds: number,
        healthyThreshold: number,
        unhealthyThreshold: number,
      })
      .partial(),
    "equal key by key",
  ),
};

export type SettingName = keyof typeof table;
export type SettingValues = { [Name in SettingName]: z.infer<(typeof table)[Name]["schema"]> };
const settings: { readonly [Name in SettingName]: Setting<SettingValues[Name]> } = table;

const isSettingName = (name: string): name is SettingName => Object.hasOwn(table, name);
const keyOfSetting = (name: SettingName, port?: number): string => (port === undefined ? name : `${name} ${port}`);

export interface GroupSetting {
  readonly name: SettingName;
  readonly port?: number;
  readonly value: unknown;
}

/** One thing on which members must agree, and what one of them says of it. */
export interface ComparableSetting {
  readonly name: SettingName;
  /** In words, as in `inbound-cidrs for port 443`. */
  readonly topic: string;
  readonly value: string;
}

function comparableSettingsOf({ name, port, value }: GroupSetting): ComparableSetting[] {
  const { agreement } = settings[name];
  const where = port === undefined ? "" : ` for port ${port}`;
  if (agreement === "none") return [];
  if (agreement === "equal key by key") {
    const parts = Object.entries(value ?? {}).filter(([, part]) => part !== undefined);
    return parts.map(([key, part]) => ({ name, topic: `${key} in ${name}${where}`, value: canonicalJson(part) }));
  }
  const comparable = agreement === "equal in any order" && Array.isArray(value) ? value.toSorted() : value;
  return [{ name, topic: `${name}${where}`, value: canonicalJson(comparable) }];
}

/** What one member asks of the things that its group shares. */
export class GroupSettings implements Iterable<GroupSetting> {
  readonly #claims: Map<string, GroupSetting>;

  constructor(claims: Iterable<GroupSetting> = []) {
    this.#claims = new Map([...claims].map((claim) => [keyOfSetting(claim.name, claim.port), claim]));
  }

  /** Undefined if any part cannot be read, since part of a record could widen access. */
  static fromRecord(record: Readonly<Record<string, string>>): GroupSettings | undefined {
    const claims: GroupSetting[] = [];
    for (const [key, json] of Object.entries(record)) {
      const [, name = "", port] = /^(\S+)(?: (\d+))?$/.exec(key) ?? [];
      const value = parseJson(json);
      if (!isSettingName(name) || !settings[name].schema.safeParse(value).success) return undefined;
      claims.push({ name, port: port === undefined ? undefined : Number(port), value });
    }
    return new GroupSettings(claims);
  }

  toRecord(): Record<string, string> {
    return Object.fromEntries([...this.#claims].map(([key, { value }]) => [key, canonicalJson(value)]));
  }

  set<Name extends SettingName>(name: Name, value: SettingValues[Name] | undefined, port?: number): void {
    if (value !== undefined) this.#claims.set(keyOfSetting(name, port), { name, port, value });
  }

  get isEmpty(): boolean {
    return this.#claims.size === 0;
  }

  add(claim: GroupSetting): void {
    this.#claims.set(keyOfSetting(claim.name, claim.port), claim);
  }

  agreesWith(claim: GroupSetting): boolean {
    const own = this.#claims.get(keyOfSetting(claim.name, claim.port));
    return own !== undefined && sameValue(comparableSettingsOf(own), comparableSettingsOf(claim));
  }

  has(name: SettingName, port?: number): boolean {
    return this.#claims.has(keyOfSetting(name, port));
  }

  get<Name extends SettingName>(name: Name, port?: number): SettingValues[Name] | undefined {
    const claim = this.#claims.get(keyOfSetting(name, port));
    return claim && settings[name].schema.parse(claim.value);
  }

  ports(name: SettingName = "listen-ports"): number[] {
    return [...this].flatMap((claim) => (claim.name === name && claim.port !== undefined ? [claim.port] : []));
  }

  /** What is left once everything on which `others` say otherwise is given up. A port goes with its protocol. */
  yieldingTo(others: readonly GroupSettings[]): GroupSettings {
    const said = new Map(others.flatMap((claims) => claims.statements()).map(({ topic, value }) => [topic, value]));
    const clashing = [...this].filter((claim) =>
      comparableSettingsOf(claim).some(({ topic, value }) => (said.get(topic) ?? value) !== value),
    );
    const lostPorts = clashing.filter(({ name }) => name === "listen-ports").map(({ port }) => port);
    return new GroupSettings([...this].filter((claim) => !clashing.includes(claim) && !lostPorts.includes(claim.port)));
  }

  statements(): ComparableSetting[] {
    return [...this].flatMap(comparableSettingsOf);
  }

  [Symbol.iterator](): Iterator<GroupSetting> {
    return this.#claims.values();
  }
}
