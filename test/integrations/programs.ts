import { condaInstallers, installOnce } from "../../sandbox/binaries/install.ts";

function fromConda(program: string, name: string, packages: string[]): Promise<string> {
  const options = { env: process.env, onProgress: console.error };
  const installers = condaInstallers(packages, options);
  return installOnce(program, { name, programs: [program], installers, remedy: "Install micromamba." }, options);
}

export const installLua = () => fromConda("lua", "lua-5.4", ["lua=5.4"]);

/** The AWS provider is in the folder `plugins`, beside `bin`. */
export const installTofu = () =>
  fromConda("tofu", "opentofu-1.11.5", ["opentofu=1.11.5", "terraform-provider-aws=6.46.0"]);
