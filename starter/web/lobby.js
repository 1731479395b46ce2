// The player's own name and deck, and the list of who is here.

import { button, byId, cardFace, element, notify, onClick, show } from "./dom.js";
import { composeOffer } from "./trades.js";

let shownName;

export function startLobby(client) {
  const listings = client.state("Listing");

  listings.on("add", (listing, id) => {
    const about = element("span", { id: `about-${id}`, className: "about" });
    const row = element("li", { id: `row-${id}` }, about);
    if (id === listings.mineId) {
      row.append(element("small", {}, "You"));
      byId("players").prepend(row);
    } else {
      const trade = button({}, "Trade", () => composeOffer(listings.mine, listing));
      trade.setAttribute("aria-describedby", `name-${id}`);
      row.append(trade);
      byId("players").append(row);
    }
    showListing(listing, id);
  });
  listings.on("change", showListing);
  listings.on("remove", (_, id) => byId(`row-${id}`).remove());

  onClick(byId("find"), () => {
    notify();
    client.publish(listings.mine?.is_waiting ? "Lobby.StopWaiting" : "Lobby.FindDuel", null);
  });

  byId("rename").addEventListener("submit", (event) => {
    event.preventDefault();
    notify();
    client.publish("Lobby.Rename", byId("name").value);
  });
}

/** The row's button is left alone, so that it keeps the keyboard's focus. */
function showListing(listing, id) {
  const name = element("bdi", { id: `name-${id}` }, listing.name);
  show(`about-${id}`, name, element("small", {}, `${listing.wins} won · ${activityOf(listing)}`));
  // Only a player's own listing has its cards.
  if (listing.cards) showMe(listing);
}

function activityOf(listing) {
  if (listing.is_away) return "away";
  if (listing.is_in_duel) return "in a duel";
  return listing.is_waiting ? "waiting for a duel" : "in the lobby";
}

function showMe(me) {
  // Other changes to the listing must not wipe out a name that is half typed.
  if (me.name !== shownName) byId("name").value = me.name;
  shownName = me.name;
  show("deck", ...me.cards.map(cardFace));
  show("find", me.is_waiting ? "Waiting for a player… Stop" : "Find a duel");
}
