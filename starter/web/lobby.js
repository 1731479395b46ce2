// The player's own name and deck, and the list of who is here.

import { button, byId, cardFace, element, notify, onClick, show } from "./dom.js";
import { composeOffer } from "./trades.js";

/** Each player's row, by their id. A row is changed in place, so that it keeps the keyboard's focus. */
const rows = new Map();
let me;

export function resetLobby() {
  rows.clear();
  me = undefined;
  show("players");
}

export function startLobby(client) {
  client.subscribe("Deck.Changed", ({ deck }) => show("deck", ...deck.cards.map(cardFace)));

  client.subscribe("Lobby.Row", ({ player, listing }) => {
    if (!listing) {
      rows.get(player)?.item.remove();
      rows.delete(player);
      return;
    }
    const isMe = player === client.player;
    const row = rows.get(player) ?? addRow(player, isMe);
    row.name.textContent = listing.name;
    row.detail.textContent = `${listing.wins} won · ${activityOf(listing)}`;
    if (isMe) showMe(listing);
  });

  onClick(byId("find"), () => {
    notify();
    client.publish(me?.is_waiting ? "Lobby.StopWaiting" : "Lobby.FindDuel", null);
  });

  byId("rename").addEventListener("submit", (event) => {
    event.preventDefault();
    notify();
    client.publish("Lobby.Rename", byId("name").value);
  });
}

function addRow(player, isMe) {
  const name = element("bdi", { id: `name-of-${player}` });
  const detail = element("small", {});
  const item = element("li", {}, element("span", { className: "about" }, name, detail));
  if (isMe) {
    item.append(element("small", {}, "You"));
    byId("players").prepend(item);
  } else {
    const trade = button({}, "Trade", () => composeOffer(player));
    trade.setAttribute("aria-describedby", name.id);
    item.append(trade);
    byId("players").append(item);
  }
  const row = { item, name, detail };
  rows.set(player, row);
  return row;
}

function activityOf(listing) {
  if (listing.is_away) return "away";
  if (listing.is_in_duel) return "in a duel";
  return listing.is_waiting ? "waiting for a duel" : "in the lobby";
}

function showMe(listing) {
  // Other changes to the row must not wipe out a name that is half typed.
  if (listing.name !== me?.name) byId("name").value = listing.name;
  me = listing;
  show("find", me.is_waiting ? "Waiting for a player… Stop" : "Find a duel");
}
