// What `connect()` does for a page by itself, in real Chromium.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";

import { WebSocket as NodeSocket } from "ws";

import { connect } from "../dist/index.js";
import { enter, FAR_NAME, shoot, shows, startArena, startBrowser, startRelay, startServer, until } from "./support.js";

const PHONE = { width: 390, height: 844 };
const DESKTOP = { width: 1280, height: 720 };

const isPlaying = (page) => until(async () => (await page.textContent("#status")) === "");

function selfSigned() {
  const key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout -";
  const pem = execFileSync("openssl", `req -x509 ${key} -subj /CN=${FAR_NAME}`.split(" "), { stdio: "pipe" });
  return { key: pem, cert: pem };
}

for (const scheme of ["http", "https"]) {
  test(`over ${scheme} off localhost, a page finds its server and is the same guest after a reload`, async (t) => {
    const visit = await startBrowser(t, DESKTOP);
    const relay = await startRelay(t, 0, scheme === "https" ? selfSigned() : undefined);
    const origin = `${scheme}://${FAR_NAME}:${relay.port}`;
    const files = { "settings.ron": `(bridge: (origins: ["${origin}"]))` };
    const server = await startServer(t, "arena", ["--port", "0", "--settings", "settings.ron"], { files });
    relay.target = server.port;

    const page = await visit(origin, () => {
      const close = WebSocket.prototype.close;
      WebSocket.prototype.close = function (code) {
        sessionStorage.closeCode = code;
        close.call(this, code);
      };
    });
    assert.equal(await page.evaluate(() => isSecureContext), scheme === "https");
    await shows(page, "#career", "Visit 1");
    await page.reload();
    await shows(page, "#career", "Visit 2");
    assert.equal(await page.evaluate(() => sessionStorage.closeCode), "4000");
  });
}

test("a secret that an older page stored gives the same player", async (t) => {
  const visit = await startBrowser(t, DESKTOP);
  const port = await startArena(t);
  const client = connect(`ws://127.0.0.1:${port}/ws`, { guest: "1111-2222-3333-4444", WebSocket: NodeSocket });
  await client.ask("Arena.Rename", "Veteran");
  client.close();

  const page = await visit(`http://127.0.0.1:${port}/`, () => localStorage.setItem("guest", "1111-2222-3333-4444"));
  await shows(page, "#scores", "Veteran");
});

test("with storage blocked, a page shows a stall, and comes back from a restart as the same guest", async (t) => {
  const visit = await startBrowser(t, PHONE);
  const server = await startServer(t, "arena", ["--port", "0"]);
  const relay = await startRelay(t, server.port);
  const page = await visit(`http://127.0.0.1:${relay.port}/`, () => {
    Object.defineProperty(window, "localStorage", {
      get() {
        throw new DOMException("storage is blocked", "SecurityError");
      },
    });
  });
  await page.click("#menu");
  await enter(page, "#name", "Red");
  await shows(page, "#scores", "Red");

  // The notice gives way to another within seconds, so a busy machine could miss it between two looks.
  await page.evaluate(() => {
    const status = document.querySelector("#status");
    window.notices = [status.textContent];
    new MutationObserver(() => window.notices.push(status.textContent)).observe(status, { childList: true });
  });
  relay.stall();
  await until(() => page.evaluate(() => window.notices.includes("Waiting for the network…")));
  await shoot("phone-stalled", page);
  relay.restore();
  await isPlaying(page);

  await server.stop();
  await shows(page, "#status", "Joining again");
  relay.cut();
  await shoot("phone-rejoining", page);
  await server.start();
  relay.target = server.port;
  relay.restore();
  await shows(page, "#career", "Visit 2");
  await shows(page, "#scores", "Red");
  await isPlaying(page);
  await shoot("phone-back", page);
});
