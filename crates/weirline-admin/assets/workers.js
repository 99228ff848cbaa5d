// What is pending, and who is working on it.

import { h } from "./dom.js";
import { count, duration } from "./format.js";
import { problem } from "./overview.js";
import { badge, card, empty, table, when } from "./parts.js";

export function workers(page) {
  return { load() {}, render: () => [problem(page.stats), backlog(page.stats), crew(page.stats)] };
}

function backlog({ pending, unstarted, stages, paused, workers }) {
  const rest = Math.max(0, pending - unstarted - stages.reduce((sum, it) => sum + it.waiting, 0));
  const places = [
    ["Not started", unstarted, null, paused && unstarted > 0 && badge("paused")],
    ...stages.map(({ stage, waiting, leased }) => [
      h("b", stage),
      waiting,
      leased,
      waiting > 0 &&
        !leased &&
        !paused &&
        !workers.some((it) => it.name === stage) &&
        badge("waiting", "no worker has any"),
    ]),
    ["In later stages, or at the outputs", rest, null],
  ];
  const most = Math.max(1, ...places.map((it) => it[1]));
  const bar = (number) =>
    h(
      "span.track",
      number > 0 && h("span.span", { style: { width: `${(100 * number) / most}%` } }),
    );
  return card(
    "Backlog",
    paused &&
      h(
        "p.notice.warn",
        "It is paused: documents are accepted, and none is started or handed out. Resume it above.",
      ),
    table(
      ["Where", ">Waiting", ">Leased", ""],
      places.map(([name, waiting, leased, mark]) => [
        {},
        [name, " ", mark],
        count(waiting),
        leased == null ? "" : count(leased),
        bar(waiting),
      ]),
    ),
  );
}

function crew({ name, stages, workers }) {
  if (!stages.length)
    return card(
      "Workers",
      empty(
        "This pipeline needs no workers",
        "Add a remote or a pool stage to run a stage as a program of its own.",
      ),
    );
  const row = (it) => [
    { "data-key": it.name },
    h("b", it.name),
    count(it.leases),
    it.first_lease_ends_at
      ? `in ${duration(Math.max(1, Math.round((it.first_lease_ends_at - Date.now()) / 1000)))}`
      : "–",
    it.seen_at ? when(it.seen_at) : "–",
  ];
  const advice = [
    "Start one for the stage, as with ",
    h("code", `python3 worker.py ${name} ${stages[0].stage}`),
    ". In a pool, the last worker must mark documents processed, which this one does with ",
    h("code", "--last"),
    ".",
  ];
  return card(
    "Workers",
    workers.length
      ? table(["Name", ">Leases", "First lease ends", "Last heard from"], workers.map(row))
      : empty("No worker has been heard from", advice),
  );
}
