// Builds a clone for the package managers that skip `prepare` in a production install. A packed file has no source, and is built.
import { execSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

// npm always runs `prepare` next.
if (existsSync("scripts/build.ts") && !process.env.npm_config_user_agent?.startsWith("npm/"))
  execSync(JSON.parse(readFileSync("package.json", "utf8")).scripts.build, { stdio: "inherit" });
