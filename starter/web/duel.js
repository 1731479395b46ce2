// The table. It is drawn from the duel's state alone, which is all that this player may know.

import { button, byId, cardFace, cardName, element, notify, notifyBriefly, onClick, show } from "./dom.js";

const TRICKS_TO_WIN = 3;
const WIN_REASONS = {
  Tricks: "You took three tricks.",
  OpponentQuit: "They gave up, and so forfeit.",
  OpponentStayedAway: "They were away too long, and so forfeit.",
};

export function startDuel(client) {
  const boards = client.state("Board");
  const hands = client.state("Hand");
  let shownTurn;
  let isLeaving = false;

  function draw() {
    const board = boards.get(0);
    // Behind a long lobby, the board and the hands may come in different frames.
    if (!board || hands.size < 2) return;
    const seat = hands.mineId;
    const turn = board.turn;
    showSeats(hands.mine, hands.get(1 - seat));
    showScore(seat, board);
    showCountdown(board, client.serverTime);
    // Other news must not bring back a hand whose card is on its way.
    if (turn === shownTurn && !board.outcome) return;
    shownTurn = turn;
    notify();
    showTrick(seat, board);
    showHand(seat, board, hands.mine, (card) => client.publish("Duel.Play", { turn, card }));
  }

  boards.on("add", () => {
    shownTurn = undefined;
    isLeaving = false;
    byId("trade").close();
    byId("lobby").hidden = true;
    byId("duel").hidden = false;
  });
  boards.on("remove", (board) => {
    if (isLeaving && !board.outcome) notifyBriefly("You gave up, and so forfeit the duel.");
    byId("duel").hidden = true;
    byId("lobby").hidden = false;
    byId("find").focus();
  });
  boards.onUpdate(draw);
  hands.onUpdate(draw);
  setInterval(() => boards.has(0) && showCountdown(boards.get(0), client.serverTime), 200);

  onClick(byId("leave"), () => {
    isLeaving = true;
    client.publish("Duel.Leave", null);
  });
}

function showSeats(mine, theirs) {
  show("my-name", mine.name);
  show("their-name", theirs.name);
  show("their-connection", theirs.is_away ? "Lost connection…" : "");
  show("their-hand", ...Array.from({ length: theirs.size }, () => element("span", { className: "card back" })));
  byId("their-hand").ariaLabel = `They hold ${theirs.size} cards`;
}

function showScore(seat, board) {
  showTricks("my-tricks", board.tricks[seat]);
  showTricks("their-tricks", board.tricks[1 - seat]);
  show("leave", board.outcome ? "To the lobby" : "Give up");
  byId("leave").classList.toggle("primary", Boolean(board.outcome));
}

function showTricks(id, taken) {
  show(id, "●".repeat(taken) + "○".repeat(TRICKS_TO_WIN - taken));
  byId(id).ariaLabel = `${taken} of ${TRICKS_TO_WIN} tricks`;
}

function showTrick(seat, board) {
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

function showHand(seat, board, hand, play) {
  const fieldset = byId("hand");
  const choose = (card) => {
    fieldset.disabled = true;
    show("prompt", `Playing the ${cardName(card)}…`);
    play(card);
  };
  show("hand", ...hand.cards.map((card) => button({}, cardFace(card), () => choose(card))));
  fieldset.disabled = board.seat_to_play !== seat || Boolean(board.outcome);
  // Tab goes from here to the first card. Focus on a card itself would let a repeated Enter play it.
  if (!fieldset.disabled) fieldset.focus();
}

function showCountdown(board, now) {
  const seconds = Math.max(0, Math.ceil((board.turn_ends_at - now) / 1000));
  show("countdown", seconds);
  byId("countdown").classList.toggle("urgent", seconds <= 5);
  byId("countdown").classList.toggle("over", Boolean(board.outcome));
}
