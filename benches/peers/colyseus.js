import { createServer } from "node:http";

import { Room, Server } from "@colyseus/core";
import { WebSocketTransport } from "@colyseus/ws-transport";

import { handle, obey } from "./control.js";

const rooms = [];

class Everyone extends Room {
  onCreate() {
    rooms.push(this);
    this.onMessage("move", (_, move) => handle(move));
  }
}

const http = createServer();
const server = new Server({ transport: new WebSocketTransport({ server: http }), greet: false });
server.define("everyone", Everyone);
await server.listen(0, "127.0.0.1");
obey(http.address().port, (payload) => rooms[0].broadcast("moved", payload));
