// Draws the field between the last two frames, so that 20 a second look smooth.

/** @typedef {import("./game").Frame} Frame */

/** @type {(pen: CanvasRenderingContext2D, x: number, y: number, radius: number, colour: string) => void} */
const disc = (pen, x, y, radius, colour) => {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
};

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {{ before: Frame, latest: Frame, share: number, me: number, names: Map<number, string> }} scene
 */
export function draw(pen, { before, latest, share, me, names }) {
  pen.fillStyle = "#1b2130";
  pen.fillRect(0, 0, pen.canvas.width, pen.canvas.height);
  for (const [x, y] of latest.coins) disc(pen, x, y, 7, "#f5c84c");
  for (const [x, y] of latest.shots) disc(pen, x, y, 4, "#ffffff");
  pen.textAlign = "center";
  pen.font = "13px system-ui, sans-serif";
  for (const fighter of latest.fighters.filter((it) => it.health > 0)) {
    const was = before.fighters.find((it) => it.id === fighter.id && it.health > 0) ?? fighter;
    const [x, y] = [was.x + (fighter.x - was.x) * share, was.y + (fighter.y - was.y) * share];
    const colour = fighter.id === me ? "#6ee7a8" : fighter.is_bot ? "#8b96ad" : "#ff7a8a";
    disc(pen, x, y, 16, colour);
    disc(pen, x + 21 * Math.cos(fighter.aim), y + 21 * Math.sin(fighter.aim), 5, colour);
    pen.fillText(names.get(fighter.id) ?? "", x, y - 30);
    for (let heart = 0; heart < fighter.health; heart++) disc(pen, x - 8 + 8 * heart, y, 3, "#10131a");
  }
}
