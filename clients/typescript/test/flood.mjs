// For the `sizes` benchmarks: asks for a flood of facts, and prints the milliseconds until the last is heard.

import { WebSocket } from "ws";

import { connect } from "../dist/index.js";

const [url, mode, ...numbers] = process.argv.slice(2);
const [guest, [count, units]] = ["a secret of some length", numbers.map(Number)];
let [began, left] = [0, count * units];

function hear([, moved]) {
  if ((left -= moved.length) > 0) return;
  console.log(performance.now() - began);
  process.exit();
}

if (mode === "client") {
  const client = connect(url, { guest, WebSocket, onStatus: () => (began = performance.now()) });
  client.subscribe("Game.World.Moved", hear);
  client.publish("Game.Flood", [count, units]);
} else {
  const socket = new WebSocket(url).on("open", () => socket.send(JSON.stringify(["hello", { guest }])));
  socket.once("message", () => {
    began = performance.now();
    socket.send(JSON.stringify(["intent", 1, "Game.Flood", [count, units]]));
    socket.on("message", (data) => JSON.parse(data).forEach((message) => message[0] === "fact" && hear(message[2])));
  });
}
