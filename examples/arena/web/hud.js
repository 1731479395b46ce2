// The panels over the field: the clock, the scores, the kill feed, quests and the career.

import { addRow, element, make } from "./dom.js";
import { colourOf } from "./paint.js";

/** @import { Client, Standing } from "./types" */

const FEED_ROWS = 4;

/** @param {Client} client */
export function startHud(client) {
  const fighters = client.state("Fighter");
  const standings = client.state("Standing");
  const rounds = client.state("Round");
  standings.onUpdate(() => showStandings(standings, fighters.mineId));
  fighters.on("add", (_, seat) => {
    if (seat === fighters.mineId) {
      document.body.style.setProperty("--mine", colourOf(seat));
      showStandings(standings, seat);
    }
  });
  fighters.onUpdate(() => showCountdown(client));
  rounds.onUpdate(() => showRound(client));

  client.subscribe("Arena.Kill", ({ killer, victim }) => {
    const isMine = killer === fighters.mineId || victim === fighters.mineId;
    const names = [killer, victim].map((seat) => nameTag(seat, standings.get(seat)));
    addRow("#feed", make("li", isMine ? "mine" : "", names[0], make("i", "", " took out "), names[1]), FEED_ROWS);
    if (victim === fighters.mineId) {
      element("#killer").replaceChildren("Taken out by ", nameTag(killer, standings.get(killer)));
    }
  });
  client.subscribe("Quest.Progress", ({ quests }) => element("#quests").replaceChildren(...quests.map(questRow)));
  client.subscribe("Career.Totals", ({ career }) => {
    const totals = [count(career.kills, "kill"), count(career.wins, "win"), count(career.quests, "quest")];
    element("#career").textContent = `Visit ${career.visits}: ${totals.join(", ")}`;
  });
  element("#menu").addEventListener("click", () => {
    const isOpen = document.body.classList.toggle("menu-open");
    element("#menu").ariaExpanded = String(isOpen);
  });
}

/** @type {(number: number, noun: string) => string} */
function count(number, noun) {
  return number === 1 ? `1 ${noun}` : `${number} ${noun}s`;
}

/** @type {(seat: number, standing: Standing | undefined) => HTMLElement} */
function nameTag(seat, standing) {
  const tag = make("b", "name", standing?.name ?? "Someone");
  tag.style.color = colourOf(seat);
  return tag;
}

/** @type {(standings: ReadonlyMap<number, Standing>, ownSeat: number | undefined) => void} */
function showStandings(standings, ownSeat) {
  const ranked = [...standings].toSorted(([seatA, a], [seatB, b]) => b.score - a.score || seatA - seatB);
  const scores = [];
  const results = [];
  for (const [index, [seat, standing]] of ranked.entries()) {
    const className = seat === ownSeat ? "mine" : "";
    const place = String(index + 1);
    const note = standing.is_bot ? "bot" : standing.is_away ? "away" : "";
    const who = () => make("span", "who", nameTag(seat, standing), make("small", "", note));
    scores.push(make("li", className, make("i", "", place), who(), String(standing.score)));
    const cells = [place, who(), String(standing.kills), String(standing.deaths), String(standing.score)];
    results.push(make("tr", className, ...cells.map((cell) => make("td", "", cell))));
  }
  element("#scores").replaceChildren(...scores);
  element("#results tbody").replaceChildren(...results);
  const hasWinner = ranked.length > 0 && ranked[0][1].score > 0;
  element("#winner").replaceChildren(hasWinner ? nameTag(...ranked[0]) : "Nobody", " wins");
}

/** @param {Client} client */
function showRound(client) {
  const round = client.state("Round").get(0);
  if (!round) {
    return;
  }
  const seconds = round.is_over ? 0 : round.seconds_left;
  element("#clock").textContent = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
  element("#clock").classList.toggle("urgent", seconds <= 10);
  element("#round").textContent = `Match ${round.match_number} · Round ${round.number}`;
  element("#results").hidden = !round.is_over;
  element("#next-round").textContent = `Next round in ${round.seconds_left}`;
}

/** @param {Client} client */
function showCountdown(client) {
  const me = client.state("Fighter").mine;
  element("#down").hidden = me?.health !== 0;
  if (me?.health === 0) {
    element("#countdown").textContent = String(me.back_in);
  }
}

/** @param {import("./game").QuestRow} quest */
function questRow({ name, done, goal }) {
  const row = make("li", done === goal ? "done" : "", name, make("span", "", `${done}/${goal}`));
  row.style.setProperty("--share", `${(100 * done) / goal}%`);
  return row;
}
