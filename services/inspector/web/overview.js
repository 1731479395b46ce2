// Where the time goes, and what looks wrong.

import { api, clock, code, element, faultContext, html, number, show, shown, site, svg, table, time } from "./parts.js";

/** @import { FaultContext, Site } from "./parts.js" */
/** @typedef {{ticks: number, longest_nanos: number, nanos: Record<string, number>}} Second */
/** @typedef {Site & {topic: string, latest: string, count: number, millis: number, context: FaultContext | null}} Trouble */
/** @typedef {Site & {label: string, calls: number, nanos: number, longest_nanos: number}} Handler */
/** @typedef {{flaw: string, kind: "fact" | "hook" | "sig", name: string, nearest: string | null, advice: string | null, sites: Site[], count: number}} Mistake */

const COLOURS = ["#6ea8fe", "#f5a45c", "#6ee7a8", "#d98cf5", "#f5df66", "#66d9e8", "#ff8fa3"];
const OTHERS = "#67728a";
const [WIDTH, HEIGHT, LEFT, SECONDS] = [1200, 130, 60, 120];

/** Each bar is one second's average tick. @type {(seconds: Second[], budget: number) => void} */
function chart(seconds, budget) {
  const share = (/** @type {Second} */ second, /** @type {string} */ service) => (second.nanos[service] ?? 0) / Math.max(second.ticks, 1);
  const mean = (/** @type {string} */ service) => seconds.reduce((sum, second) => sum + share(second, service), 0) / seconds.length;
  const services = Object.keys(seconds.at(-1)?.nanos ?? {}).toSorted((a, b) => mean(b) - mean(a));
  // Coloured by name among the busiest, so that two that swap places keep their colours.
  const coloured = services.slice(0, COLOURS.length).toSorted();
  const colour = (/** @type {string} */ service) => COLOURS[coloured.indexOf(service)] ?? OTHERS;
  const top = 1.1 * Math.max(1000, ...seconds.map((second) => services.reduce((sum, service) => sum + share(second, service), 0)));
  const [y, step] = [(/** @type {number} */ nanos) => 8 + HEIGHT * (1 - nanos / top), (WIDTH - LEFT) / SECONDS];

  const bars = seconds.flatMap((second, at) => {
    let below = 0;
    return services.map((service) => {
      const [nanos, x] = [share(second, service), WIDTH - (seconds.length - at) * step];
      const tip = svg("title", {}, `${service}: ${time(nanos)} a tick. The longest tick took ${time(second.longest_nanos)}.`);
      return svg("rect", { x, y: y((below += nanos)), width: step - 1, height: (HEIGHT * nanos) / top, fill: colour(service) }, tip);
    });
  });
  const rule = (/** @type {number} */ nanos, kind = "") => svg("line", { x1: LEFT, x2: WIDTH, y1: y(nanos), y2: y(nanos), class: kind });
  const scale = [0, top / 2, top].flatMap((nanos) => [rule(nanos), svg("text", { x: LEFT - 6, y: y(nanos) + 4, "text-anchor": "end" }, time(nanos))]);
  const ends = [svg("text", { x: LEFT, y: HEIGHT + 24 }, "2 minutes ago"), svg("text", { x: WIDTH, y: HEIGHT + 24, "text-anchor": "end" }, "now")];
  const picture = { viewBox: `0 0 ${WIDTH} ${HEIGHT + 28}`, role: "img", "aria-label": "Time in a tick, by service" };
  show("chart", svg("svg", picture, ...scale, ...ends, ...bars, ...(budget < top ? [rule(budget, "budget")] : [])));

  const keys = services.map((service) => {
    const dot = html("span", "", "■ ");
    dot.style.color = colour(service);
    return html("li", "", dot, `${service} `, html("small", "", time(mean(service))));
  });
  const longest = Math.max(0, ...seconds.map((second) => second.longest_nanos));
  show("legend", ...keys, html("li", longest > budget ? "warn" : "dim", `Longest tick ${time(longest)}, of a budget of ${time(budget)}`));
}

function explain(/** @type {Mistake} */ { flaw, kind, count }) {
  const [sent, heard] = { fact: ["published", "heard"], hook: ["asked", "guarded"], sig: ["fired", "heard"] }[kind];
  if (flaw === "not_remote") return "is marked, and was not sent remotely.";
  if (flaw === "not_marked") return "was sent remotely, and is not marked.";
  if (flaw === "only_grows") return `has ${count} listeners from one line, and they only grow.`;
  return flaw === "never_heard" ? `is ${sent} and never ${heard}.` : `is ${heard} and never ${sent}.`;
}

/** The mend, which follows the first semicolon, with what is between backticks as code. */
function mend(/** @type {string} */ advice) {
  const text = advice.slice(advice.indexOf(";") + 1).trim();
  const parts = `${text.charAt(0).toUpperCase()}${text.slice(1)}.`.split("`");
  return html("div", "warn", ...parts.map((part, at) => (at % 2 === 1 ? code(part) : part)));
}

function mistakes(/** @type {Mistake[]} */ found) {
  const row = (/** @type {Mistake} */ it) => {
    const hint = it.nearest ? [html("div", "warn", "The nearest name is ", code(it.nearest), ".")] : [];
    if (it.advice) hint.push(mend(it.advice));
    return [[code(it.name), ` ${explain(it)}`, ...hint], it.sites.map(site)];
  };
  const waiting = found.filter((it) => it.flaw === "never_published" && !it.nearest);
  const rest = html("details", "", html("summary", "", `${waiting.length} more have not been published yet`), table(["What", "Where"], waiting.map(row), ""));
  rest.toggleAttribute("open", element("mistakes").querySelector("details")?.open ?? false);
  show("mistakes", table(["What", "Where"], found.filter((it) => !waiting.includes(it)).map(row), "None found."), ...(waiting.length ? [rest] : []));
}

export async function overview() {
  /** @type {[{budget_nanos: number, watching_since: number | null, seconds: Second[], slowest: Handler[], refusals: Trouble[], faults: Trouble[]}, Mistake[]]} */
  const [state, found] = await Promise.all([api("overview"), api("mistakes")]);
  chart(state.seconds, state.budget_nanos);
  mistakes(found);
  const since = `Handlers have been followed since ${clock(state.watching_since ?? Date.now())}. Faults, refusals and the counts of typed facts go back to the boot.`;
  element("watching").textContent = shown.recording ? "Times are the replay's own, and not the live server's." : since;
  const handler = (/** @type {Handler} */ it) => {
    const longest = html("span", it.longest_nanos > state.budget_nanos ? "number warn" : "number", time(it.longest_nanos));
    return [[code(it.label), site(it)], longest, number(time(it.nanos / it.calls)), number(it.calls)];
  };
  show("slowest", table(["Handler", "Longest", "Mean", "Calls"], state.slowest.map(handler), "Nothing has run."));
  const trouble = (/** @type {Trouble} */ it) => [[code(it.topic), site(it)], [html("code", "bad", it.latest), ...(it.context ? faultContext(it.context) : [])], number(it.count), number(clock(it.millis))];
  show("refusals", table(["Guard or handler", "Latest reason", "Times", "Last"], state.refusals.map(trouble), "Nothing has been refused."));
  show("faults", table(["Handler", "Latest message", "Times", "Last"], state.faults.map(trouble), "No faults."));
}
