import { handle, obey } from "./control.js";

const server = globalThis.Bun.serve({
  hostname: "127.0.0.1",
  port: 0,
  fetch: (request) => void server.upgrade(request),
  websocket: { open: (client) => client.subscribe("all"), message: (_, data) => handle(JSON.parse(data)) },
});
obey(server.port, (payload) => server.publish("all", JSON.stringify(payload)));
