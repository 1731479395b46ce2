// Making an offer, and the list of those that are open.

import { button, byId, cardFace, cardName, element, explain, notifyBriefly, onClick, show } from "./dom.js";

const RANKS = Array.from({ length: 13 }, (_, index) => index + 1);
const SETTLE_MS = 700;

let partner;

export function composeOffer(me, other) {
  partner = other.session;
  show("trade-partner", other.name);
  show("give", ...me.cards.map((card) => choice("give", card)));
  show("want", ...RANKS.map((card) => choice("want", card)));
  show("trade-error");
  byId("trade").showModal();
}

function choice(name, card) {
  return element("label", {}, element("input", { type: "radio", name, value: card, required: true }), cardFace(card));
}

export function startTrades(client) {
  client.subscribe("Trade.Changed", ({ offer, state }) => {
    if (state === "Open") addRow(client, offer);
    else removeRow(offer, state);
  });

  onClick(byId("trade-close"), () => byId("trade").close());
  byId("trade-form").addEventListener("submit", async (event) => {
    event.preventDefault();
    const { give, want } = event.target.elements;
    byId("trade-send").disabled = true;
    try {
      await client.ask("Trade.Propose", { to: partner, give: Number(give.value), want: Number(want.value) });
      byId("trade").close();
    } catch (refusal) {
      show("trade-error", explain(refusal));
    }
    byId("trade-send").disabled = false;
  });
}

function addRow(client, { id, from, terms }) {
  const isMine = from === client.session;
  const other = [...client.state("Listing").values()].find(({ session }) => session === (isMine ? terms.to : from));
  const name = element("bdi", {}, other?.name ?? "a player");
  const heading = element("small", {}, isMine ? "To " : "From ", name);
  const cards = element("span", { className: "terms" }, isMine ? "Your" : "Their", cardFace(terms.give));
  cards.append(isMine ? "for their" : "for your", cardFace(terms.want));
  const row = element("li", { id: `offer-${id}` }, element("span", { className: "about" }, heading, cards));
  if (!isMine) row.append(button({ className: "primary" }, "Accept", () => client.publish("Trade.Accept", id)));
  row.append(button({}, isMine ? "Withdraw" : "Decline", () => client.publish("Trade.Cancel", id)));
  byId("offers").append(row);
  settle(row);
}

function removeRow({ id, terms }, state) {
  const row = byId(`offer-${id}`);
  if (!row) return;
  for (let below = row.nextElementSibling; below; below = below.nextElementSibling) {
    settle(below);
  }
  row.remove();
  const ending = state === "Lapsed" ? "has lapsed" : `was ${state.toLowerCase()}`;
  notifyBriefly(`The offer (${cardName(terms.give)} for ${cardName(terms.want)}) ${ending}.`);
}

/** A row that has just come or moved ignores the pointer for a moment, since a click was aimed at something else. */
function settle(row) {
  row.animate({ opacity: [0.3, 1], pointerEvents: ["none", "none"] }, SETTLE_MS);
}
