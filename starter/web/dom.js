// What each part of the page draws with. Strings go in as text and never as HTML, so a player's name can't be markup.

const FACES = { 1: "Ace", 11: "Jack", 12: "Queen", 13: "King" };
const SUITS = ["♥", "♠", "♦", "♣"];
const NOTICE_MS = 8000;

let noticeTimer;

export function byId(id) {
  return document.getElementById(id);
}

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function show(id, ...children) {
  byId(id).replaceChildren(...children);
}

/** Ignores the second half of a double click, since by then something else may be under the pointer. */
export function onClick(target, action) {
  target.addEventListener("click", (event) => {
    if (event.detail <= 1) action();
  });
}

export function button(properties, content, action) {
  const made = element("button", properties, content);
  onClick(made, action);
  return made;
}

export function cardName(card) {
  return FACES[card] ?? String(card);
}

/** The suit is only for looks. */
export function cardFace(card) {
  const suit = SUITS[card % SUITS.length];
  const rank = element("b", {}, FACES[card]?.[0] ?? card);
  const className = card % 2 === 0 ? "card red" : "card";
  return element("span", { className, role: "img", ariaLabel: cardName(card) }, rank, element("i", {}, suit));
}

/** Shows a message until the next one. With no message, it clears the last. */
export function notify(message = "") {
  clearTimeout(noticeTimer);
  show("notice", message);
}

/** Shows a message that soon goes by itself. */
export function notifyBriefly(message) {
  notify(message);
  noticeTimer = setTimeout(notify, NOTICE_MS);
}

export function explain(refusal) {
  return `That didn't work: ${refusal.message}.`;
}
