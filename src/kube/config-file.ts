import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import {
  type Cluster,
  type Context,
  type User as LibraryUser,
  newClusters,
  newContexts,
  newUsers,
} from "@kubernetes/client-node/dist/config_types.js";
// The package's main entry would pull every generated API into the program.
import { parse } from "yaml";
import { z } from "zod";
import { messageOf, UserError } from "../common/errors.ts";
import { nestsTooDeepAt } from "../common/yaml.ts";

const fileSchema = z.object({
  "current-context": z.string().nullish(),
  clusters: z.array(z.unknown()).nullish(),
  contexts: z.array(z.unknown()).nullish(),
  users: z.array(z.looseObject({ user: z.looseObject({ tokenFile: z.string().optional() }).nullish() })).nullish(),
});

/** Extensions may hold any values, so this is far more than kubectl's own fields need. */
const deepestNesting = 100;

interface ConfigFile {
  readonly currentContext: string | undefined;
  readonly clusters: Cluster[];
  readonly contexts: Context[];
  readonly users: User[];
}

export function loadFile(file: string): ConfigFile {
  const beside = (path: string | undefined): string | undefined => path && resolve(dirname(file), path);
  try {
    const text = readFileSync(file, "utf8");
    if (nestsTooDeepAt(text, deepestNesting) !== undefined) {
      throw new Error(`its values are nested more than ${deepestNesting} deep`);
    }
    const content = fileSchema.safeParse(parse(text, { logLevel: "error" }) ?? {}).data;
    if (!content) throw new Error("it does not have the shape of a kubeconfig");
    return {
      currentContext: content["current-context"] ?? undefined,
      contexts: newContexts(content.contexts),
      clusters: newClusters(content.clusters).map((cluster) => ({ ...cluster, caFile: beside(cluster.caFile) })),
      users: newUsers(content.users).map((user, at) => ({
        ...user,
        certFile: beside(user.certFile),
        keyFile: beside(user.keyFile),
        // The library does not know kubectl's `tokenFile`.
        tokenFile: beside(content.users?.[at]?.user?.tokenFile),
      })),
    };
  } catch (error) {
    // Further lines of a YAML error quote the file, which holds credentials.
    const reason = messageOf(error).replace(/:?\n.*/s, "");
    throw new UserError(`Cannot read kubeconfig ${file}: ${reason}. Fix it, or name another with --kubeconfig.`);
  }
}

export interface User extends LibraryUser {
  /** Read again and again, since the kubelet rotates it. */
  readonly tokenFile?: string;
}
