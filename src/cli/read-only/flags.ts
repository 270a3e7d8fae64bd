import { type Flag, flag, optionalFlag, type ReaderOf, repeatedFlag } from "../../settings/flags.ts";
import { boolean, choice, text } from "../../settings/parsers.ts";

export const readOnlyFlags = {
  namespace: optionalFlag(text, "Also -n. The namespace of the objects, as in kubectl."),
  "all-namespaces": flag(boolean, "false", "Also -A. Look in every namespace."),
  output: flag(choice("text", "json"), "text", "Also -o. The JSON has a version."),
  context: optionalFlag(text, "The kubeconfig's context to use."),
  kubeconfig: optionalFlag(text, "Otherwise KUBECONFIG, the pod's ServiceAccount, or ~/.kube/config."),
  deployment: repeatedFlag(
    text,
    "The controller to take flags from, as NAMESPACE/NAME, or none. Otherwise Ballast's or upstream's is searched for.",
  ),
  "controller-namespace": optionalFlag(
    text,
    "Where the controller keeps its state. Otherwise its Deployment's namespace, or kube-system.",
  ),
} satisfies Record<string, Flag<unknown>>;

export type ReadOnlyOptions = ReaderOf<typeof readOnlyFlags>;
