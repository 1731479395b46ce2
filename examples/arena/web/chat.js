// The two boxes that a player types in. Only Enter sends, and Esc gives the keys back to the game.

import { addRow, element, make } from "./dom.js";

/** @import { Client } from "./types" */

const CHAT_ROWS = 6;

const sayBox = /** @type {HTMLInputElement} */ (element("#say"));
const nameBox = /** @type {HTMLInputElement} */ (element("#name"));
let savedName = "";

/** @param {string} text */
export function announce(text) {
  addRow("#chat", make("li", "announcement", text), CHAT_ROWS);
}

/** @param {Client} client */
export function startChat(client) {
  client.subscribe("Chat.Line", ({ speaker, text }) => {
    if (speaker === null) {
      announce(text);
    } else {
      addRow("#chat", make("li", "", make("b", "", `${speaker}: `), text), CHAT_ROWS);
    }
  });
  client.subscribe("Career.Totals", ({ career }) => {
    savedName = career.name ?? "";
    if (document.activeElement !== nameBox) {
      nameBox.value = savedName;
    }
  });
  onEnter(sayBox, (text) => client.ask("Chat.Say", text), () => "");
  onEnter(nameBox, (text) => client.ask("Arena.Rename", text), () => savedName);
  addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target === document.body) {
      event.preventDefault();
      sayBox.focus();
    }
  });
}

/** @type {(box: HTMLInputElement, send: (text: string) => Promise<unknown>, restingText: () => string) => void} */
function onEnter(box, send, restingText) {
  const leave = () => {
    box.value = restingText();
    box.blur();
  };
  box.addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      leave();
    }
  });
  box.form?.addEventListener("submit", async (event) => {
    event.preventDefault();
    const text = box.value.trim();
    leave();
    if (text === "") {
      return;
    }
    try {
      await send(text);
    } catch (refusal) {
      const reason = /** @type {Error} */ (refusal).message;
      addRow("#chat", make("li", "refused", `Not sent (${reason}): ${text}`), CHAT_ROWS);
    }
  });
}
