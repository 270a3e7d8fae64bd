// A listing holds every instance of its groups, and the SDK holds the thread while it parses an answer.

const mostGroupsPerPage = 100;
const instancesPerPage = 1000;
/** The parser is slower until it has been compiled. */
const instancesOnFirstPage = 300;

/** @param sizes the instances in each group that has been seen so far */
export function groupsPerPage(sizes: readonly number[], nodes: number): number {
  if (sizes.length === 0) return nodes > instancesOnFirstPage ? 1 : mostGroupsPerPage;
  const instances = sizes.reduce((sum, size) => sum + size, 0);
  return Math.max(1, Math.min(mostGroupsPerPage, Math.floor((instancesPerPage * sizes.length) / instances)));
}
