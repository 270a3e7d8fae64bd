// A container's command line, as the kubelet would build it.

import { configMaps } from "../../api/resources.ts";
import type { Container, Labels } from "../../api/wire.ts";
import type { KubeClient } from "../../kube/client.ts";
import { attempt } from "./read-result.ts";

export type Environment = ReadonlyMap<string, string>;

/** A reference that cannot be resolved stays as it is written, as in Kubernetes. */
function expand(text: string, env: Environment): string {
  return text.replace(/\$\$|\$\(([^()]+)\)/g, (whole, name?: string) => (name ? (env.get(name) ?? whole) : "$"));
}

export function unresolvedIn(text: string): string | undefined {
  return /\$\([\w.-]+\)|\$\{\w+\}/.exec(text)?.[0];
}

/** Values in Secrets are left out: no Secret is read for this. */
export async function environmentOf(kube: KubeClient, namespace: string, container: Container): Promise<Environment> {
  const dataOf = async (name: string | undefined): Promise<Labels> => {
    const found = name ? await attempt(() => kube.get(configMaps, { namespace, name })) : undefined;
    return (found?.state === "read" && found.value?.data) || {};
  };
  const env = new Map<string, string>();
  for (const { configMapRef, prefix = "" } of container.envFrom ?? []) {
    for (const [key, value] of Object.entries(await dataOf(configMapRef?.name))) env.set(`${prefix}${key}`, value);
  }
  for (const { name, value = "", valueFrom } of container.env ?? []) {
    const { configMapKeyRef: source, fieldRef } = valueFrom ?? {};
    const stored = source && new Map(Object.entries(await dataOf(source.name))).get(source.key);
    const referred = fieldRef?.fieldPath === "metadata.namespace" ? namespace : stored;
    const resolved = valueFrom ? referred : expand(value, env);
    if (resolved === undefined) env.delete(name);
    else env.set(name, resolved);
  }
  return env;
}

/** The words of a script such as `exec ./cluster-autoscaler --nodes="1:5:$GROUP"`. */
function wordsOfScript(script: string, env: Environment): string[] {
  const substituted = (text: string): string =>
    text.replace(
      /\$(?:\{(\w+)\}|(\w+))/g,
      (_, braced?: string, bare = "") => env.get(braced ?? bare) ?? `\${${braced ?? bare}}`,
    );
  const words = script.replaceAll("\\\n", " ").match(/(?:"[^"]*"|'[^']*'|[^\s"'])+/g) ?? [];
  return words.map((word) =>
    word.replace(
      /'([^']*)'|"([^"]*)"|[^"']+/g,
      (bare, single?: string, double?: string) => single ?? substituted(double ?? bare),
    ),
  );
}

export function commandLineOf({ command = [], args = [] }: Container, env: Environment): string[] {
  const words = [...command, ...args].map((word) => expand(word, env));
  const [program = "", option = "", script] = words;
  const isScript = /(^|\/)(ba|da|a)?sh$/.test(program) && /^-\w*c$/.test(option);
  return isScript && script ? wordsOfScript(script, env) : words;
}
