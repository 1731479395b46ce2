import { WebSocketServer } from "ws";

import { handle, obey } from "./control.js";

const server = new WebSocketServer({ host: "127.0.0.1", port: 0 }, () => {
  obey(server.address().port, (payload) => {
    const encoded = Buffer.from(JSON.stringify(payload));
    for (const client of server.clients) client.send(encoded, { binary: false });
  });
});
server.on("connection", (client) => client.on("message", (data) => handle(JSON.parse(data))));
