// Joins the game, and in each drawn frame steers the player's fighter and draws what they can see.

import { Camera } from "./camera.js";
import { startChat } from "./chat.js";
import { readControls, settleClick } from "./controls.js";
import { element } from "./dom.js";
import { sharedSecret, startDoors } from "./doors.js";
import { draw } from "./draw.js";
import { startHud } from "./hud.js";
import { resetLobby, startLobby } from "./lobby.js";
import { looks, pickUpCoins, watchFighters, watchShots } from "./looks.js";
import { step } from "./movement.js";
import { connect } from "./playkernel.js";
import { fire, flyOwnShots } from "./shots.js";
import { startWeekly } from "./weekly.js";

/** @import { Client, Scene } from "./types" */

const NOTICES = {
  connecting: "Connecting…",
  open: "",
  stalled: "Waiting for the network…",
  resuming: "Reconnecting…",
  rejoining: "Joining again…",
  closed: "Disconnected",
};

/**
 * These three are exported for the browser's console, and for tests.
 * @type {Client}
 */
export const client = connect({ guest: sharedSecret(), onStatus: showStatus, onReset: resetLobby });
/**
 * What was last drawn.
 * @type {Scene | undefined}
 */
export let scene;
export const camera = new Camera();

const layouts = client.state("Layout");
const fighters = client.state("Fighter");
const predictor = client.predict("Fighter", "Arena.Steer", (fighter, steer) => {
  const layout = layouts.get(0);
  if (layout) {
    step(fighter, steer, layout);
  }
});

startHud(client);
startChat(client);
startLobby(client);
startWeekly(client);
startDoors(client);
client.subscribe("Arena.Seated", ({ is_ranked }) => {
  startClean();
  document.body.classList.toggle("ranked", is_ranked);
});
element("#again").addEventListener("click", () => location.reload());
requestAnimationFrame(play);

/** @type {NonNullable<import("./playkernel.js").Options["onStatus"]>} */
function showStatus(status, cause) {
  const isMoving = status === "closed" && cause?.code === "left";
  let notice = NOTICES[status];
  if (status === "closed") {
    notice = isMoving ? "Moving…" : `${notice}: ${cause?.message}`;
  }
  element("#status").textContent = notice;
  element("#again").hidden = status !== "closed" || isMoving;
}

/** In each session and each match, replicated state starts afresh by itself. This is what the page has kept beside it. */
function startClean() {
  scene = undefined;
  looks.clear();
  element("#feed").replaceChildren();
}

/** @param {number} now */
function play(now) {
  requestAnimationFrame(play);
  const last = scene;
  scene = steer(now);
  if (!scene) {
    return;
  }
  watchFighters(scene);
  pickUpCoins(scene);

  const look = looks.get(scene.seat);
  if (last && look && (scene.me.fired ?? 0) > (last.me.fired ?? 0)) {
    fire(scene);
    look.firedAt = now;
    settleClick();
  }
  if (scene.me.health === 0) {
    settleClick();
  }
  const othersShots = client.state("Shot").smooth(now);
  watchShots(othersShots, scene);
  scene.shots = [...othersShots.values(), ...flyOwnShots(scene)];

  camera.follow(scene.me, scene.layout, now);
  draw(scene, camera);
}

/**
 * Sends the player's input. Gives their own fighter as predicted, among the rest as they were a moment ago.
 * @type {(now: number) => Scene | undefined}
 */
function steer(now) {
  const drawn = new Map(fighters.smooth(now));
  const me = predictor.update({ ...readControls(scene?.me, camera), seen_at: Math.round(client.seenAt) }, now);
  const layout = layouts.get(0);
  const seat = fighters.mineId;
  if (!me || !layout || seat === undefined) {
    return undefined;
  }
  drawn.set(seat, me);
  const coins = new Map(client.state("Coin"));
  return { now, layout, seat, me, fighters: drawn, standings: client.state("Standing"), coins, shots: [] };
}
