// State from a real server, the starter's, in both formats.

import assert from "node:assert/strict";
import { test } from "node:test";

import * as messagePack from "@msgpack/msgpack";
import { WebSocket } from "ws";

import { connect } from "../dist/index.js";
import { startRelay, startServer, until } from "./support.js";

const env = {
  PLAYKERNEL_BRIDGE_ADDRESS: "127.0.0.1:0",
  PLAYKERNEL_INSPECTOR_ADDRESS: "127.0.0.1:0",
  PLAYKERNEL_DUEL_TURN_SECONDS: "900",
};

for (const [format, options] of Object.entries({ JSON: {}, MessagePack: { messagePack } })) {
  test(`in ${format}, a hand is its owner's alone, follows a cut, and goes with its session`, async (t) => {
    const server = await startServer(t, "cards", [], { env });
    const relay = await startRelay(t, server.port);
    function join(port, name) {
      const guest = `${name}'s secret of some length`;
      const client = connect(`ws://127.0.0.1:${port}/ws`, { guest, WebSocket, ...options });
      t.after(() => client.close());
      client.publish("Lobby.FindDuel", null);
      return client;
    }
    const blue = join(server.port, "blue");
    await until(() => blue.state("Listing").mine?.is_waiting);
    const red = join(relay.port, "red");
    const hands = red.state("Hand");
    const boards = red.state("Board");
    const comings = [];
    boards.on("add", () => comings.push("add"));
    boards.on("remove", () => comings.push("remove"));
    await until(() => hands.size === 2 && blue.state("Hand").size === 2);

    assert.equal(hands.mineId, 1);
    assert.deepEqual(hands.mine.cards, red.state("Listing").mine.cards.toSorted((a, b) => a - b));
    assert.equal("cards" in hands.get(0), false);
    const secondsLeft = (boards.get(0).turn_ends_at - red.serverTime) / 1000;
    assert.ok(secondsLeft > 800 && secondsLeft < 960, `${secondsLeft} seconds are left`);

    const session = red.session;
    const [card] = blue.state("Hand").mine.cards;
    relay.cut();
    blue.publish("Duel.Play", { turn: 0, card });
    await until(() => blue.state("Board").get(0).led === card);
    relay.restore();
    await until(() => boards.get(0).led === card);
    assert.deepEqual([red.session, hands.get(0).size, hands.mine.cards.length], [session, 4, 5]);
    assert.deepEqual(comings, ["add"]);

    await server.stop("SIGKILL");
    await server.start();
    relay.target = server.port;
    await until(() => red.state("Listing").size === 1 && red.status === "open");
    assert.deepEqual([comings, hands.size], [["add", "remove"], 0]);
  });
}
