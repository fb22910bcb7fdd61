// Starts the local stack, and runs test/*.test.ts against it in Vercel's edge runtime.
// Usage: node scripts/test.mjs PATH_TO_TWOTIER
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, describe, it } from "node:test";
import { EdgeVM } from "@edge-runtime/vm";
import { build } from "esbuild";
import { startClaude } from "./claude.mjs";

const API_KEY = "key-for-the-typescript-tests";
const dataDir = mkdtempSync(join(tmpdir(), "twotier-typescript-"));
const options = ["--port", "0", "--data-dir", dataDir, "--api-key", API_KEY];
const stack = spawn(process.argv[2], ["dev", ...options], { stdio: ["ignore", "pipe", "inherit"] });
const stopped = once(stack, "exit");
process.on("exit", () => stack.kill());

async function stackUrl() {
  for await (const line of createInterface({ input: stack.stdout })) {
    if (line.includes("ready")) return JSON.parse(readFileSync(join(dataDir, "stack.json"))).url;
  }
  throw new Error("twotier dev stopped before it was ready.");
}

/** "twotier" resolves to the built package, as it does in an app. */
async function bundle() {
  const files = readdirSync("test").filter((name) => name.endsWith(".test.ts"));
  const { outputFiles } = await build({
    stdin: { contents: files.map((name) => `import "./test/${name}";`).join(""), resolveDir: "." },
    bundle: true,
    write: false,
    conditions: ["edge-light"],
    tsconfigRaw: {},
    ignoreAnnotations: true,
    plugins: [
      {
        name: "the example's model and sign-in",
        setup: (bundler) =>
          bundler.onResolve({ filter: /\/your-app$/ }, () => ({
            path: join(process.cwd(), "test/your-app.ts"),
          })),
      },
    ],
  });
  return outputFiles[0].text;
}

const [url, code] = await Promise.all([stackUrl(), bundle()]);
after(async () => {
  stack.kill();
  await stopped;
  rmSync(dataDir, { recursive: true });
});

// Objects from the runtime have prototypes of their own, which a strict comparison would reject.
const plain = (value) => JSON.parse(JSON.stringify([value]))[0];
const routes = Object.entries((await (await fetch(`${url}/openapi.json`)).json()).paths);
const harness = {
  describe: (name, body) => describe(name, { concurrency: 4, timeout: 120_000 }, body),
  it,
  equal: (actual, expected) => assert.deepEqual(plain(actual), plain(expected)),
  match: assert.match,
  doesNotMatch: assert.doesNotMatch,
  read: (path) => readFileSync(path, "utf8"),
  operations: routes.flatMap(([, methods]) => Object.values(methods).map((m) => m.operationId)),
};
const env = { TWOTIER_URL: url, TWOTIER_API_KEY: API_KEY, CLAUDE_URL: await startClaude() };
new EdgeVM({ extend: (context) => Object.assign(context, { harness, process: { env } }) }).evaluate(
  code,
);
