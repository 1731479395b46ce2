// The table. Each `Duel.Table` says all that this player may know, so it is drawn from the latest alone.

import { button, byId, cardFace, cardName, element, notify, notifyBriefly, onClick, show } from "./dom.js";

const TRICKS_TO_WIN = 3;
const WIN_REASONS = {
  Tricks: "You took three tricks.",
  OpponentQuit: "They gave up, and so forfeit.",
  OpponentStayedAway: "They were away too long, and so forfeit.",
};

/** The board that is on the table. In the lobby there is none. */
let shownBoard;
let turnEndsAt = 0;

export function resetDuel() {
  shownBoard = undefined;
  byId("duel").hidden = true;
  byId("lobby").hidden = false;
}

export function startDuel(client) {
  client.subscribe("Duel.Table", (table) => {
    const isNewTurn = table.board.turn !== shownBoard?.turn;
    shownBoard = table.board;
    turnEndsAt = performance.now() + table.seconds_left * 1000;
    byId("trade").close();
    byId("lobby").hidden = true;
    byId("duel").hidden = false;
    showSeats(table);
    showTrick(table);
    showCountdown();
    if (isNewTurn || table.board.outcome) {
      notify();
      showHand(table, (card) => client.publish("Duel.Play", { turn: table.board.turn, card }));
    }
  });

  client.subscribe("Duel.Left", () => {
    if (shownBoard && !shownBoard.outcome) notifyBriefly("You gave up, and so forfeit the duel.");
    resetDuel();
    byId("find").focus();
  });

  onClick(byId("leave"), () => client.publish("Duel.Leave", null));
  setInterval(showCountdown, 200);
}

function showSeats({ seat, board, opponent_hand_size, is_opponent_away }) {
  show("my-name", board.names[seat]);
  show("their-name", board.names[1 - seat]);
  show("their-connection", is_opponent_away ? "Lost connection…" : "");
  showTricks("my-tricks", board.tricks[seat]);
  showTricks("their-tricks", board.tricks[1 - seat]);
  const backs = Array.from({ length: opponent_hand_size }, () => element("span", { className: "card back" }));
  show("their-hand", ...backs);
  byId("their-hand").ariaLabel = `They hold ${opponent_hand_size} cards`;
  show("leave", board.outcome ? "To the lobby" : "Give up");
  byId("leave").classList.toggle("primary", Boolean(board.outcome));
}

function showTricks(id, taken) {
  show(id, "●".repeat(taken) + "○".repeat(TRICKS_TO_WIN - taken));
  byId(id).ariaLabel = `${taken} of ${TRICKS_TO_WIN} tricks`;
}

function showTrick({ seat, board }) {
  // A finished trick stays on the table until the next lead.
  let cards = board.last_trick ?? [];
  if (board.led) {
    cards = [];
    cards[1 - board.seat_to_play] = board.led;
  }
  show("my-card", cards[seat] ? cardFace(cards[seat]) : "");
  show("their-card", cards[1 - seat] ? cardFace(cards[1 - seat]) : "");
  show("prompt", promptFor(seat, board));
  show("detail", detailFor(seat, board));
}

function promptFor(seat, { outcome, seat_to_play, led }) {
  if (outcome) return outcome.winner === seat ? "You win!" : "You lose.";
  if (seat_to_play !== seat) return "Their turn";
  return led ? `Your turn: beat the ${cardName(led)}` : "Your turn: lead a card";
}

function detailFor(seat, { outcome, last_trick }) {
  if (outcome) return outcome.winner === seat ? WIN_REASONS[outcome.reason] : "They took three tricks.";
  if (!last_trick) return "When time runs out, the lowest card is played.";
  return `Last trick: your ${cardName(last_trick[seat])} against their ${cardName(last_trick[1 - seat])}.`;
}

function showHand({ seat, hand, board }, play) {
  const fieldset = byId("hand");
  const choose = (card) => {
    fieldset.disabled = true;
    show("prompt", `Playing the ${cardName(card)}…`);
    play(card);
  };
  show("hand", ...hand.map((card) => button({}, cardFace(card), () => choose(card))));
  fieldset.disabled = board.seat_to_play !== seat || Boolean(board.outcome);
  // Tab goes from here to the first card. Focus on a card itself would let a repeated Enter play it.
  if (!fieldset.disabled) fieldset.focus();
}

function showCountdown() {
  const seconds = Math.max(0, Math.ceil((turnEndsAt - performance.now()) / 1000));
  show("countdown", seconds);
  byId("countdown").classList.toggle("urgent", seconds <= 5);
  byId("countdown").classList.toggle("over", Boolean(shownBoard?.outcome));
}
