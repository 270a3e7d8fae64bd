// Hostnames as Gateway API compares them. Undefined stands for any host.

/** A wildcard stands for one label or more. */
export function includesHost(wide: string | undefined, narrow: string | undefined): boolean {
  if (wide === undefined || wide === narrow) return true;
  return narrow !== undefined && wide.startsWith("*.") && narrow.endsWith(wide.slice(1));
}

/** What a route's hostnames and a listener's have in common. Empty when that is nothing. */
export function commonHosts(ofRoute: readonly string[], ofListener: string | undefined): (string | undefined)[] {
  if (ofRoute.length === 0) return [ofListener];
  return ofRoute.flatMap((host) => {
    if (includesHost(ofListener, host)) return [host];
    return includesHost(host, ofListener) ? [ofListener] : [];
  });
}
