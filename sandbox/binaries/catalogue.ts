export const kubernetesVersion = "1.34.3";
const kubernetesMinor = 34;
const etcdVersion = "3.6.5";
const helmVersion = "4.2.0";

export type Program = "etcd" | "kube-apiserver" | "kube-controller-manager" | "kube-scheduler" | "kubectl" | "helm";
type Version = readonly [major: number, minor: number, patch: number];

/** Where each project publishes its releases. */
export interface ReleaseSites {
  readonly kubernetes: string;
  readonly etcd: string;
  readonly helm: string;
}

export const officialSites: ReleaseSites = {
  kubernetes: "https://dl.k8s.io/release",
  etcd: "https://github.com/etcd-io/etcd/releases/download",
  helm: "https://get.helm.sh",
};

/** In Go's words, as release files are named. */
export interface Platform {
  readonly os: string;
  readonly arch: string;
}

export interface Release {
  readonly url: string;
  /** Holds the SHA-256 alone, or lines of a digest and a file name. */
  readonly checksumUrl: string;
  /** The program's path inside the download, when that is a .tar.gz archive. */
  readonly member?: string;
}

interface ProgramSpec {
  /** The folder of the cache that holds it. Programs that share one are installed together. */
  readonly bundle: string;
  readonly condaPackage: string;
  readonly versionArgs: readonly string[];
  /** The usable versions, in words. */
  readonly wanted: string;
  usable(version: Version): boolean;
  /** Undefined where the project publishes no build. */
  release(sites: ReleaseSites, platform: Platform): Release | undefined;
}

const controlPlaneBundle = `kubernetes-${kubernetesVersion}`;

function kubernetesRelease(program: Program, sites: ReleaseSites, { os, arch }: Platform): Release {
  const url = `${sites.kubernetes}/v${kubernetesVersion}/bin/${os}/${arch}/${program}`;
  return { url, checksumUrl: `${url}.sha256` };
}

function kubernetesServer(program: Program): ProgramSpec {
  return {
    bundle: controlPlaneBundle,
    condaPackage: `kubernetes-server=${kubernetesVersion}`,
    versionArgs: ["--version"],
    wanted: `1.${kubernetesMinor}`,
    usable: ([major, minor]) => major === 1 && minor === kubernetesMinor,
    release: (sites, platform) => (platform.os === "linux" ? kubernetesRelease(program, sites, platform) : undefined),
  };
}

export const catalogue: Readonly<Record<Program, ProgramSpec>> = {
  "kube-apiserver": kubernetesServer("kube-apiserver"),
  "kube-controller-manager": kubernetesServer("kube-controller-manager"),
  "kube-scheduler": kubernetesServer("kube-scheduler"),
  kubectl: {
    bundle: controlPlaneBundle,
    condaPackage: `kubernetes-client=${kubernetesVersion}`,
    versionArgs: ["version", "--client"],
    wanted: `1.${kubernetesMinor - 1} to 1.${kubernetesMinor + 1}`,
    usable: ([major, minor]) => major === 1 && Math.abs(minor - kubernetesMinor) <= 1,
    release: (sites, platform) => kubernetesRelease("kubectl", sites, platform),
  },
  etcd: {
    bundle: controlPlaneBundle,
    condaPackage: "etcd>=3.4.16,<4",
    versionArgs: ["--version"],
    wanted: "3.4.16 or a later 3.x",
    usable: ([major, minor, patch]) => major === 3 && (minor > 4 || (minor === 4 && patch >= 16)),
    release(sites, { os, arch }) {
      if (os !== "linux") return undefined;
      const folder = `${sites.etcd}/v${etcdVersion}`;
      const name = `etcd-v${etcdVersion}-${os}-${arch}`;
      return { url: `${folder}/${name}.tar.gz`, checksumUrl: `${folder}/SHA256SUMS`, member: `${name}/etcd` };
    },
  },
  helm: {
    bundle: `helm-${helmVersion}`,
    condaPackage: `kubernetes-helm=${helmVersion}`,
    versionArgs: ["version", "--short"],
    wanted: "4.x",
    usable: ([major]) => major === 4,
    release(sites, { os, arch }) {
      const url = `${sites.helm}/helm-v${helmVersion}-${os}-${arch}.tar.gz`;
      return { url, checksumUrl: `${url}.sha256sum`, member: `${os}-${arch}/helm` };
    },
  },
};

function isProgram(name: string): name is Program {
  return name in catalogue;
}

export function programsOf(bundle: string): Program[] {
  return Object.keys(catalogue)
    .filter(isProgram)
    .filter((program) => catalogue[program].bundle === bundle);
}
