// Plays a script to real sockets, in as many rooms as the clients fill. It begins at the first line of input.

import { createServer } from "node:http";
import { createInterface } from "node:readline";

import { Room, Server } from "@colyseus/core";
import { StateView } from "@colyseus/schema";
import { WebSocketTransport } from "@colyseus/ws-transport";

import { script } from "./files.js";
import { Stage, hasSight } from "./schema.js";

const TICK_MS = 50;
const HOUR_MS = 3_600_000;

const rooms = [];

class Everyone extends Room {
  stage = new Stage();

  onCreate() {
    this.maxClients = script.viewers;
    this.state = this.stage.state;
    // One timer patches all the rooms, which is cheaper than a timer each. With no rate, a room would start another.
    this.patchRate = HOUR_MS;
    rooms.push(this);
  }

  onJoin(client) {
    if (hasSight) {
      client.view = new StateView();
    }
  }
}

function play() {
  const ticks = script.ticks.values();
  setInterval(() => {
    const tick = ticks.next().value;
    if (!tick) {
      return;
    }
    for (const room of rooms) {
      room.stage.play(tick, room.clients);
      room.broadcastPatch();
    }
  }, TICK_MS);
}

const http = createServer();
const server = new Server({ transport: new WebSocketTransport({ server: http }), greet: false });
server.define("everyone", Everyone);
await server.listen(0, "127.0.0.1");
createInterface({ input: process.stdin })
  .once("line", play)
  .on("close", () => process.exit());
console.log(http.address().port);
