import { connect } from "/playkernel.js";

const show = (id, ...children) => document.getElementById(id).replaceChildren(...children);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const button = (textContent, onclick, ariaPressed) => make("button", { textContent, onclick, ariaPressed });
const complain = (cause) => show("notice", cause?.message ?? "");
const nameOf = (player) => (player === client.player ? "You" : player.slice(0, 12));

localStorage.guest ??= crypto.getRandomValues(new Uint32Array(6)).join("-");
const client = connect(`${location.origin.replace("http", "ws")}/ws`, {
  guest: localStorage.guest,
  onStatus: (_, cause) => complain(cause),
  onRefused: complain,
});

const decks = new Map();
let give;

function showLobby() {
  const rows = Array.from(decks, ([player, { cards, wins }]) => {
    const isMine = player === client.player;
    const choose = (card) => {
      if (isMine) give = card;
      else if (give) client.publish("Trade.Offer", { to: player, give, want: card });
      showLobby();
    };
    const row = make("div", { className: isMine ? "mine" : "theirs", textContent: `${nameOf(player)}, ${wins} won:` });
    row.append(...cards.map((card) => button(card, () => choose(card), isMine && card === give)));
    return row;
  });
  show("lobby", ...rows);
}

client.subscribe("Lobby.Row", ({ player, deck }) => {
  if (deck) decks.set(player, deck);
  else decks.delete(player);
  showLobby();
});

client.subscribe("Trade.Offered", ({ from, offer }) => {
  const accept = () => client.ask("Trade.Accept", { from, give: offer.give, want: offer.want }).then(() => show("offer"), complain);
  show("offer", `${nameOf(from)} offers a ${offer.give} for your ${offer.want}.`, button("Accept", accept));
});

client.subscribe("Duel.Table", ({ seats, hands, tricks, led, turn, winner }) => {
  const me = seats.indexOf(client.session);
  const move = turn !== me ? "Their turn." : led ? `Your turn: beat the ${led}.` : "Your turn: lead.";
  complain();
  show("table", `${tricks[me]} to ${tricks[1 - me]}. `, winner ? (winner === client.session ? "You win!" : "You lose.") : move);
  show("hand", ...(winner ? [] : hands[me]).map((card) => button(card, () => client.publish("Duel.Play", card))));
});

document.getElementById("find").addEventListener("click", () => {
  client.publish("Lobby.FindDuel", null);
  show("table", "Waiting for another player. A private window is one.");
});
