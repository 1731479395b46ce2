// Plays the starter to the end of a duel, with the client as npm installs it. It takes the server's address.

import assert from "node:assert/strict";

import { connect } from "playkernel-client";
import { WebSocket } from "ws";

const play = (guest) =>
  new Promise((resolve, reject) => {
    const client = connect(`ws://${process.argv[2]}/ws`, { guest, WebSocket, onRefused: reject, onStatus: (_, cause) => cause && reject(cause) });
    const hands = client.state("Hand");
    const takeTurn = (board) => {
      if (board.outcome) {
        resolve(board.outcome.winner === hands.mineId);
      } else if (board.seat_to_play === hands.mineId) {
        client.publish("Duel.Play", { turn: board.turn, card: hands.mine.cards[0] });
      }
    };
    client.state("Board").on("add", takeTurn);
    client.state("Board").on("change", takeTurn);
    client.publish("Lobby.FindDuel", null);
  });

assert.deepEqual(new Set(await Promise.all(["the first guest's secret", "the second guest's secret"].map(play))), new Set([false, true]));
process.exit();
