// A real arena server, and a relay that can cut one client off from it.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

const ARENA = resolve(process.env.CARGO_TARGET_DIR ?? new URL("../../../target", import.meta.url).pathname, "debug/arena");

export async function startArena(test) {
  const folder = mkdtempSync(join(tmpdir(), "arena-"));
  const server = spawn(ARENA, ["--port", "0"], { cwd: folder, stdio: ["ignore", "pipe", "inherit"] });
  test.after(async () => {
    server.kill();
    await once(server, "exit");
    rmSync(folder, { recursive: true });
  });
  const [line] = await once(server.stdout, "data");
  return Number(/:(\d+)/.exec(line)[1]);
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
