// Plays the starter to the end of a duel, with the client as npm installs it. It takes the server's address.

import assert from "node:assert/strict";

import { connect } from "playkernel-client";
import { WebSocket } from "ws";

const play = (guest) =>
  new Promise((resolve, reject) => {
    const client = connect(`ws://${process.argv[2]}/ws`, { guest, WebSocket, onRefused: reject, onStatus: (_, cause) => cause && reject(cause) });
    client.subscribe("Duel.Table", ({ seats, hands, turn, winner }) => {
      if (winner) resolve(winner === client.session);
      else if (seats[turn] === client.session) client.publish("Duel.Play", hands[turn][0]);
    });
    client.publish("Lobby.FindDuel", null);
  });

assert.deepEqual(new Set(await Promise.all(["the first guest's secret", "the second guest's secret"].map(play))), new Set([false, true]));
process.exit();
