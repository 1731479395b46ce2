// Connects, and says how the connection stands. The client comes back from stalls, cuts and restarts by itself.

import { connect } from "/playkernel.js";

import { byId, explain, notify, notifyBriefly, show } from "./dom.js";
import { startDuel } from "./duel.js";
import { startLobby } from "./lobby.js";
import { startTrades } from "./trades.js";

const STATUS_LABELS = {
  connecting: "Connecting…",
  open: "Online",
  stalled: "Connection stalled…",
  resuming: "Reconnecting…",
  rejoining: "Rejoining…",
  closed: "Disconnected",
};

/** Why the last session ended, once one has. */
let lastGoodbye;

function showStatus(status, cause) {
  byId("connection").dataset.status = status;
  show("connection", STATUS_LABELS[status]);
  // With no session, a click would go nowhere. In a stall it is kept, and arrives late.
  const hasSession = status !== "rejoining" && status !== "closed";
  byId("game").inert = !hasSession;
  if (!hasSession) byId("trade").close();

  if (status === "rejoining") {
    lastGoodbye = cause;
    notify("The server can't be reached. Your deck is saved.");
  } else if (status === "closed" && cause.code === "replaced") {
    notify("You opened the game in another tab, and it goes on there. Reload to play here.");
  } else if (status === "closed") {
    notify(`Disconnected: ${cause.message}. Reload to try again.`);
  }
}

/** The client has removed the last session's state. Offers came as facts, so they are ours to forget. */
function reset() {
  show("offers");
  if (lastGoodbye) {
    // A server that crashed said no goodbye, so that looks the same as a long absence.
    const doubt = lastGoodbye.code === "shutdown" ? "" : ", or you were away too long";
    // If a duel has kept our seat, its table clears this.
    notify(`The server restarted${doubt}. You are back in the lobby with your saved deck.`);
  }
}

const client = connect({
  onStatus: showStatus,
  onReset: reset,
  onRefused: (refusal) => notifyBriefly(explain(refusal)),
});
startLobby(client);
startDuel(client);
startTrades(client);
