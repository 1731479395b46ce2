// Real servers and a real browser. The relay that goes between them is in `relay.js`.

import assert from "node:assert/strict";
import { execSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";

import { chromium } from "playwright-core";

export { startRelay } from "./relay.js";

export const BUILT = resolve(process.env.CARGO_TARGET_DIR ?? new URL("../../../target", import.meta.url).pathname, "debug");

export const startArena = (test, ...more) => start(test, "arena", ["--port", "0", ...more]);

const ANY_PORT = { PLAYKERNEL_BRIDGE_ADDRESS: "127.0.0.1:0" };

/** The server in `framed_arena.rs`, with a handle as from `startServer`. */
export const startFramedArena = (test) => startServer(test, "examples/framed-arena", [], { env: ANY_PORT });

/** The server in `mirror.rs`. */
export const startMirror = (test) => start(test, "examples/mirror", [], ANY_PORT);

/** Runs one of the workspace's programs in a folder of its own, and gives the first port that it prints. */
export async function start(test, program, words, env = {}) {
  const server = await startServer(test, program, words, { env });
  return server.port;
}

/**
 * Runs a program as `start` does, and gives a handle on it. `files` are written to its folder first.
 * After `stop`, `start` runs it again in the same folder, and `port` is then the new one.
 */
export async function startServer(test, program, words, { env = {}, files = {} } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "playkernel-"));
  for (const [name, text] of Object.entries(files)) {
    writeFileSync(join(folder, name), text);
  }
  let child;
  let exit;
  const server = {
    port: 0,
    async start() {
      const options = { cwd: folder, env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "inherit"] };
      child = spawn(join(BUILT, program), words, options);
      exit = once(child, "exit");
      const failure = exit.then(() => Promise.reject(new Error(`${program} ended before it printed a port`)));
      const [line] = await Promise.race([once(child.stdout, "data"), failure]);
      server.port = Number(/:(\d+)/.exec(line)[1]);
    },
    signal: (name) => child.kill(name),
    async stop(signal = "SIGTERM") {
      child.kill(signal);
      await exit;
    },
  };
  test.after(async () => {
    await server.stop();
    rmSync(folder, { recursive: true });
  });
  await server.start();
  return server;
}

/** Two servers, their broker and their database. `order` takes the commands of `scripts/two-arenas`. */
export async function startTwoArenas(test) {
  const runner = spawn(join(BUILT, "two-arenas"), ["--any-ports"], { stdio: ["pipe", "pipe", "inherit"] });
  test.after(async () => {
    runner.stdin.end();
    await once(runner, "exit");
  });
  const lines = createInterface(runner.stdout)[Symbol.asyncIterator]();
  const ports = Array.from((await lines.next()).value.matchAll(/:(\d+)/g), (match) => Number(match[1]));
  const order = async (command) => {
    runner.stdin.write(`${command}\n`);
    while (!(await lines.next()).value.startsWith("done"));
  };
  return { ports, order };
}

/** A name for loopback that a browser does not take for a local one, so its pages are not secure contexts. */
export const FAR_NAME = "game.test";

/**
 * Gives a way to open pages, each with storage of its own. `prepare` runs in a page before its scripts.
 * `device` has more of Playwright's options for a page, such as `hasTouch`.
 * The test fails if a script throws in any, or asks for anything from outside.
 */
export async function startBrowser(test, viewport, device = {}) {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? execSync("command -v chromium").toString().trim(),
    args: [`--host-resolver-rules=MAP ${FAR_NAME} 127.0.0.1`, "--no-proxy-server"],
  });
  const errors = [];
  test.after(async () => {
    await browser.close();
    assert.deepEqual(errors, []);
  });
  return async (url, prepare) => {
    const page = await browser.newPage({ viewport, ignoreHTTPSErrors: true, ...device });
    page.on("pageerror", (error) => errors.push(error));
    page.on("request", (request) => {
      if (!["127.0.0.1", FAR_NAME].includes(new URL(request.url()).hostname)) {
        errors.push(request.url());
      }
    });
    if (prepare) {
      await page.addInitScript(prepare);
    }
    await page.goto(url);
    return page;
  };
}

export const shows = (page, selector, text) => until(async () => (await page.textContent(selector)).includes(text));

export const shoot = async (name, page) => process.env.SCREENSHOTS && page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });

export async function enter(page, selector, text) {
  await page.fill(selector, text);
  await page.press(selector, "Enter");
}

export async function until(holds) {
  for (const began = Date.now(); !(await holds()); await new Promise((wake) => setTimeout(wake, 10))) {
    if (Date.now() - began > 60_000) throw new Error(`it never held: ${holds}`);
  }
}
