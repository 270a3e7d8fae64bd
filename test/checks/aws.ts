import { checkAws } from "../../sandbox/check-aws/command.ts";
import { startMoto } from "../moto/moto.ts";

process.exitCode = await checkAws(process.argv.slice(2), async (teardown) => {
  const moto = await startMoto();
  teardown.add(() => moto.stop());
  return moto.endpoint;
});
