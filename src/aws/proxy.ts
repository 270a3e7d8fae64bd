import ipaddr from "ipaddr.js";
import { UserError } from "../common/errors.ts";

interface ProxyTarget {
  /** `http:` or `https:` */
  readonly protocol: string;
  readonly hostname: string;
  readonly port?: number;
}

function proxyUrl(env: NodeJS.ProcessEnv, variable: string): URL | undefined {
  const value = (env[variable] || env[variable.toLowerCase()])?.trim();
  if (!value) return undefined;
  const withScheme = value.includes("://") ? value : `http://${value}`;
  if (/^https?:/i.test(withScheme) && URL.canParse(withScheme)) return new URL(withScheme);
  // The value may hold a password, so it is not quoted.
  throw new UserError(`${variable} is not the URL of an HTTP proxy. Write it as http://HOST:PORT.`);
}

const unbracketed = (host: string): string => host.replace(/^\[(.*)\]$/, "$1");

function isWithin(host: string, range: string): boolean {
  if (!ipaddr.isValid(host) || !ipaddr.isValidCIDR(range)) return false;
  const address = ipaddr.process(host);
  const [base, bits] = ipaddr.parseCIDR(range);
  return address.kind() === base.kind() && address.match(base, bits);
}

/** One entry of NO_PROXY, as Go reads it, since that is what the variable was written for. */
function exempts(entry: string, host: string, port: number): boolean {
  if (entry === "*") return true;
  if (entry.includes("/")) return isWithin(host, entry);
  const [, named = entry, onlyPort] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (onlyPort !== undefined && Number(onlyPort) !== port) return false;
  const name = unbracketed(named).replace(/^\*\./, ".");
  if (ipaddr.isValid(host))
    return ipaddr.isValid(name) && String(ipaddr.process(name)) === String(ipaddr.process(host));
  return name.startsWith(".") ? host.endsWith(name) : host === name || host.endsWith(`.${name}`);
}

/** Which proxy, if any, HTTPS_PROXY, HTTP_PROXY and NO_PROXY choose for a destination. */
export function proxyRules(env: NodeJS.ProcessEnv): (destination: ProxyTarget) => URL | undefined {
  const secure = proxyUrl(env, "HTTPS_PROXY");
  const plain = proxyUrl(env, "HTTP_PROXY");
  const listed = (env.NO_PROXY || env.no_proxy || "").toLowerCase().match(/[^\s,]+/g) ?? [];
  return ({ protocol, hostname, port }) => {
    const [proxy, usualPort] = protocol === "https:" ? [secure, 443] : [plain, 80];
    const host = unbracketed(hostname.toLowerCase());
    if (!proxy || host === "localhost") return undefined;
    return ["127.0.0.0/8", "::1", ...listed].some((entry) => exempts(entry, host, port ?? usualPort))
      ? undefined
      : proxy;
  };
}
