// Real servers, a real browser, and a relay that can cut one client off.

import assert from "node:assert/strict";
import { execSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";

import { chromium } from "playwright-core";

const BUILT = resolve(process.env.CARGO_TARGET_DIR ?? new URL("../../../target", import.meta.url).pathname, "debug");

export const startArena = (test, ...more) => start(test, "arena", ["--port", "0", ...more]);

/** Runs one of the workspace's programs in a folder of its own, and gives the first port that it prints. */
export async function start(test, program, words, env = {}) {
  const folder = mkdtempSync(join(tmpdir(), "playkernel-"));
  const server = spawn(join(BUILT, program), words, { cwd: folder, env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "inherit"] });
  test.after(async () => {
    server.kill();
    await once(server, "exit");
    rmSync(folder, { recursive: true });
  });
  const [line] = await once(server.stdout, "data");
  return Number(/:(\d+)/.exec(line)[1]);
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

/** Gives a way to open pages. The test fails if a script throws in any, or asks for anything from outside. */
export async function startBrowser(test, viewport) {
  const executablePath = process.env.CHROMIUM ?? execSync("command -v chromium").toString().trim();
  const [browser, errors] = [await chromium.launch({ executablePath }), []];
  test.after(async () => {
    await browser.close();
    assert.deepEqual(errors, []);
  });
  return async (url) => {
    const page = await browser.newPage({ viewport });
    page.on("pageerror", (error) => errors.push(error));
    page.on("request", (request) => new URL(request.url()).hostname !== "127.0.0.1" && errors.push(request.url()));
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

export async function startRelay(test, port) {
  const sockets = new Set();
  const relay = createServer((client) => {
    if (link.isCut) return client.destroy();
    const server = connect(port, "127.0.0.1");
    for (const [from, to] of [[client, server], [server, client]]) {
      sockets.add(from.on("error", () => to.destroy()));
      from.pipe(to);
    }
  }).listen(0, "127.0.0.1");
  await once(relay, "listening");
  const link = {
    port: relay.address().port,
    isCut: false,
    cut() {
      link.isCut = true;
      sockets.forEach((socket) => socket.destroy());
    },
  };
  test.after(() => {
    link.cut();
    relay.close();
  });
  return link;
}

export async function until(holds) {
  for (const began = Date.now(); !(await holds()); await new Promise((wake) => setTimeout(wake, 10))) {
    if (Date.now() - began > 60_000) throw new Error(`it never held: ${holds}`);
  }
}
