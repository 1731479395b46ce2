// Joins the game, shows its facts, and sends the player's steering.

import { draw } from "./draw.js";
import { connect } from "./playkernel.js";

const element = (/** @type {string} */ selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
const canvas = /** @type {HTMLCanvasElement} */ (element("canvas"));
const nameField = /** @type {HTMLInputElement} */ (element("#name"));
const sayField = /** @type {HTMLInputElement} */ (element("#say"));

/** Names are players' text, so they only ever become text nodes. @type {(selector: string, rows: [string, string, boolean][]) => void} */
const list = (selector, rows) => {
  const items = rows.map(([left, right, isMarked]) => {
    const item = Object.assign(document.createElement("li"), { className: isMarked ? "marked" : "" });
    item.append(left, Object.assign(document.createElement("span"), { textContent: right }));
    return item;
  });
  element(selector).replaceChildren(...items);
};

const NOTICES = {
  connecting: "Connecting…",
  open: "",
  stalled: "Waiting for the network…",
  resuming: "Reconnecting…",
  rejoining: "Joining again…",
  closed: "Disconnected",
};

/** @type {Map<number, string>} */
const names = new Map();
/** @type {Map<string, [string, string, boolean]>} */
const quests = new Map();
/** @type {[string, string, boolean][]} */
let news = [];
/** @type {import("./game").Frame[]} */
let frames = [];
let [me, arrived] = [0, 0];

/** @type {[string, string, boolean][]} */
let lines = [];
/** The other servers, by port. @type {Map<number, {button: HTMLElement, timer: number}>} */
const doors = new Map();
let client = join();

/** Joining elsewhere as the same guest is all that a move takes: the profile follows. @param {string} [address] */
function join(address) {
  /** @type {import("./playkernel.js").Client<import("./game").Game>} */
  const joined = connect(address, { onStatus: showStatus, onReset: startClean });
  listen(joined);
  joined.subscribe("Arena.Door", (door) => {
    const [other] = doors.keys();
    if (door.port !== presentPort()) showDoor(door);
    else if (!door.is_open && other) move(other);
  });
  return joined;
}

/** @param {number} port */
function move(port) {
  const address = new URL(client.address);
  address.port = String(port);
  client.close();
  client = join(address.href);
}

function presentPort() {
  return Number(new URL(client.address).port);
}

/** @type {NonNullable<import("./playkernel.js").Options["onStatus"]>} */
function showStatus(status, cause) {
  let notice = NOTICES[status];
  if (status === "closed") {
    notice = cause?.code === "left" ? "Moving…" : `${notice}: ${cause?.message}`;
  }
  element("#status").textContent = notice;
}

/** A new session is told everything again, and its fighter has not been steered. */
function startClean() {
  names.clear();
  quests.clear();
  news = [];
  frames = [];
  me = 0;
  lastSent = "";
  for (const selector of ["#scores", "#quests", "#news"]) {
    list(selector, []);
  }
  closeDoor(presentPort());
}

/** @param {import("./game").Door} door */
function showDoor({ port, players, is_open }) {
  if (!is_open) return closeDoor(port);
  const button = doors.get(port)?.button ?? element("#doors").appendChild(document.createElement("button"));
  Object.assign(button, { textContent: `Move to port ${port} (${players} playing)`, onclick: () => move(port) });
  clearTimeout(doors.get(port)?.timer);
  doors.set(port, { button, timer: setTimeout(() => client.status === "open" && closeDoor(port), 3000) });
}

/** @param {number} port */
function closeDoor(port) {
  doors.get(port)?.button.remove();
  doors.delete(port);
}

/** @param {import("./playkernel.js").Client<import("./game").Game>} to */
function listen(to) {
  to.subscribe("Arena.Seat", ({ fighter }) => (canvas.dataset.fighter = String((me = fighter))));
  to.subscribe("Arena.Named", ({ fighter, name }) => (name === null ? names.delete(fighter) : names.set(fighter, name)));
  to.subscribe("Arena.Frame", (frame) => {
    [frames, arrived] = [[frames[1] ?? frame, frame], performance.now()];
    element("#clock").textContent = `${Math.floor(frame.seconds_left / 60)}:${String(frame.seconds_left % 60).padStart(2, "0")}`;
    const ranked = frame.fighters.toSorted((a, b) => b.score - a.score).filter((it, place) => place < 8 || it.id === me);
    list("#scores", ranked.map((it) => [names.get(it.id) ?? "", String(it.score), it.id === me]));
    canvas.dataset.x = String(frame.fighters.find((it) => it.id === me)?.x);
  });
  to.subscribe("Arena.Feat", ({ fighter, deed }) => {
    if (deed === "Coin") return;
    const text = deed === "Win" ? "wins the round!" : `got ${names.get(deed.Kill)}`;
    news = [[`${names.get(fighter)} ${text}`, "", fighter === me], ...news.slice(0, 3)];
    list("#news", news);
  });
  to.subscribe("Chat.Line", ({ speaker, text }) => {
    lines = [...lines.slice(-4), [speaker === null ? text : `${speaker}: ${text}`, "", speaker === null]];
    list("#chat", lines);
  });
  to.subscribe("Quest.Progress", ({ quest, done, goal }) => {
    list("#quests", [...quests.set(quest, [quest, `${done}/${goal}`, done === goal]).values()]);
  });
  to.subscribe("Career.Totals", ({ career }) => {
    element("#career").textContent = `Visit ${career.visits}: ${career.kills} kills, ${career.wins} wins, ${career.quests} quests`;
    nameField.value ||= career.name ?? "";
  });
}

sayField.addEventListener("change", () => {
  if (sayField.value.trim()) client.publish("Chat.Say", sayField.value);
  Object.assign(sayField, { value: "" }).blur();
});
nameField.addEventListener("change", () => {
  nameField.blur();
  client.ask("Arena.Rename", nameField.value).catch((refusal) => Object.assign(nameField, { value: "", placeholder: refusal.message }));
});

const keys = new Set();
let [pointer, fire, lastSent] = [{ x: 0, y: 0 }, false, ""];
addEventListener("keydown", (event) => !(event.target instanceof HTMLInputElement) && keys.add(event.code));
addEventListener("keyup", (event) => keys.delete(event.code));
addEventListener("blur", () => keys.clear());
addEventListener("pointerup", () => (fire = false));
canvas.addEventListener("pointerdown", () => (fire = true));
canvas.addEventListener("pointermove", (event) => {
  const scale = canvas.width / canvas.clientWidth;
  pointer = { x: event.offsetX * scale, y: event.offsetY * scale };
});

setInterval(() => {
  const mine = frames[1]?.fighters.find((it) => it.id === me);
  if (!mine || client.status !== "open") return;
  const held = (/** @type {string[]} */ ...codes) => Number(codes.some((code) => keys.has(code)));
  const [x, y] = [held("KeyD", "ArrowRight") - held("KeyA", "ArrowLeft"), held("KeyS", "ArrowDown") - held("KeyW", "ArrowUp")];
  const steer = { x, y, aim: Math.round(Math.atan2(pointer.y - mine.y, pointer.x - mine.x) * 100) / 100, fire };
  if (JSON.stringify(steer) !== lastSent) client.publish("Arena.Steer", steer);
  lastSent = JSON.stringify(steer);
}, 33);

const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
requestAnimationFrame(function paint() {
  const [before, latest] = frames;
  if (latest) draw(pen, { before, latest, share: Math.min((performance.now() - arrived) / 50, 1), me, names });
  requestAnimationFrame(paint);
});
