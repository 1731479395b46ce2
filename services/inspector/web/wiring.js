// Who publishes each name, and who listens.

import { api, code, field, html, number, show, site, svg, table } from "./parts.js";

/** @import { Site } from "./parts.js" */
/** @typedef {Site & {pattern: string, priority: number, count: number}} Listener */
/** @typedef {{kind: string, name: string, count: number, by: Site[], is_remote: boolean, listeners: Listener[]}} Name */

const MAX_NAMES = 150;
const [WIDTH, ROW, BOX] = [1100, 26, 220];

const servicesOf = (/** @type {Site[]} */ sites) => [...new Set(sites.map((it) => it.service))];

/** Its listeners, and the net bridges if it is handed to them. @type {(name: Name, bridges: Site[]) => Site[]} */
const hearers = (name, bridges) => [...name.listeners, ...(name.is_remote ? bridges : [])];

/** Publishers on the left, names in the middle, and listeners on the right. */
function graph(/** @type {Name[]} */ names, /** @type {Site[]} */ bridges, /** @type {Set<string>} */ loose) {
  const sides = [(/** @type {Name} */ it) => servicesOf(it.by), (/** @type {Name} */ it) => servicesOf(hearers(it, bridges))];
  // Each service stands near the names that it touches, so that few lines cross.
  const columns = sides.map((side) => {
    const rows = (/** @type {string} */ service) => names.flatMap((name, at) => (side(name).includes(service) ? [at] : []));
    const middle = (/** @type {string} */ service) => rows(service).reduce((sum, at) => sum + at, 0) / rows(service).length;
    return [...new Set(names.flatMap(side))].toSorted((a, b) => middle(a) - middle(b));
  });
  const height = ROW * Math.max(names.length, ...columns.map((column) => column.length));
  const y = (/** @type {number} */ at, /** @type {number} */ count) => ((at + 0.5) * height) / count;
  /** @type {(x: number, at: number, text: string) => SVGElement[]} */
  const box = (x, at, text) => [
    svg("rect", { x, y: at - 10, width: BOX, height: 20, rx: 5 }, svg("title", {}, text)),
    svg("text", { x: x + BOX / 2, y: at + 4, "text-anchor": "middle" }, text.length > 32 ? `${text.slice(0, 31)}…` : text),
  ];
  const middle = (WIDTH - BOX) / 2;
  const drawn = names.map((name, at) => {
    const own = y(at, names.length);
    const lines = sides.flatMap((side, which) =>
      side(name).map((service) => {
        const [from, to] = which ? [middle + BOX, WIDTH - BOX] : [middle, BOX];
        const [bend, end] = [(from + to) / 2, y(columns[which].indexOf(service), columns[which].length)];
        return svg("path", { d: `M${from} ${own}C${bend} ${own} ${bend} ${end} ${to} ${end}` });
      }),
    );
    const isLoose = loose.has(`${name.kind} ${name.name}`);
    return svg("g", { class: `${name.kind} ${isLoose ? "loose" : ""}` }, ...lines, ...box(middle, own, name.name));
  });
  const services = columns.flatMap((column, which) => column.flatMap((service, at) => box(which * (WIDTH - BOX), y(at, column.length), service)));
  return svg("svg", { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": "The wiring. The table below has the same." }, ...drawn, ...services);
}

function row(/** @type {Name} */ it) {
  const listener = (/** @type {Listener} */ { pattern, priority, count, ...at }) => {
    const notes = [pattern !== it.name && `as ${pattern}`, priority !== 0 && `priority ${priority}`, count > 1 && `×${count}`];
    const shown = site(at);
    shown.append(" ", notes.filter(Boolean).join(", "));
    return html("li", "", shown);
  };
  const bridges = it.is_remote ? [html("div", "dim", "then the net bridges")] : [];
  return [[code(it.name), " ", html("small", "", it.kind)], number(it.count), it.by.map(site), [html("ol", "", ...it.listeners.map(listener)), ...bridges]];
}

export async function wiring() {
  /** @type {{services: (Site & {needs: string[]})[], bridges: Site[], names: Name[], is_partial: boolean, mistakes: {kind: string, name: string}[]}} */
  const { services, bridges, names, is_partial, mistakes } = await api("wiring");
  const part = field("wiring-filter").value.trim().toLowerCase();
  const texts = (/** @type {Name} */ it) => [it.name, ...servicesOf([...it.by, ...hearers(it, bridges)])];
  const isMatch = (/** @type {Name} */ it) =>
    part.endsWith("*") ? it.name.toLowerCase().startsWith(part.slice(0, -1)) : texts(it).some((text) => text.toLowerCase().includes(part));
  const matching = names.filter(isMatch);
  const shown = matching.slice(0, MAX_NAMES);
  const note = [
    "Hooks are amber. Those with a red edge are listed under Likely mistakes.",
    matching.length > MAX_NAMES && `These are ${MAX_NAMES} of ${matching.length}; type to narrow them.`,
    is_partial && "There are more names or listeners than the inspector keeps.",
  ];
  show("graph", graph(shown, bridges, new Set(mistakes.map((it) => `${it.kind} ${it.name}`))), html("p", "dim", note.filter(Boolean).join(" ")));
  show("names", table(["Name", "Times", "Published or asked by the handler added at", "Listeners or guards, in running order"], shown.map(row), "None."));
  show("services", table(["Service", "Needs"], services.map((it) => [site(it), it.needs.join(", ")]), "None."));
}
