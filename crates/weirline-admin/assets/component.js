// All that is known of one component of a graph.

import { h } from "./dom.js";
import { count, counted, duration, percent } from "./format.js";
import { badge, facts } from "./parts.js";
import { link } from "./route.js";

export function details(route, node, stats) {
  const { pipeline } = route;
  if (!node) {
    const thing = stats ? "stage" : "component";
    return [
      h("h2", "Details"),
      h("p.muted", `Choose a ${thing} to see its counts, times and wrappers.`),
      h(
        "p.muted",
        `A line leads from what makes a value down to what reads it. The bar under a ${thing} is its share of the time.`,
      ),
      stats &&
        h(
          "p.muted",
          "Stages run in the order of their numbers, and a dotted line is a read of the input. Counts are those of this server since it started on this version.",
        ),
    ];
  }
  const { total, failure, errors, timing } = node.counts;
  const codes = (all) => all.map((it) => [h("code", it), " "]);
  const steps = (ids) =>
    ids.map((step) => h("div", h("a", { href: link({ ...route, step }) }, step)));
  const flags = ["optional", "pinned", "offloaded", "background"].filter((it) => node[it]);
  const isOutput = stats && node.family === "sink";
  const next = [
    node.letters > 0 && [
      { view: "dead", stage: node.stage },
      `Open its ${counted(node.letters, "dead letter")}`,
    ],
    !stats && failure > 0 && [{ view: "runs", only: "failed" }, "Open the failed runs"],
    node.backlog && [{ view: "workers" }, "Open the backlog"],
    node.pipeline && [{ pipeline: node.pipeline.id }, `Open the pipeline ${node.pipeline.id}`],
  ];
  return [
    h(
      "div.title",
      h("h2", node.id),
      h("span.badge", (stats && node.name) || node.family),
      h("span.spacer"),
      h("a", { href: link({ pipeline }), "aria-label": "Close the details" }, "Close"),
    ),
    h(
      "div.actions",
      next
        .filter(Boolean)
        .map(([to, text]) => h("a.button", { href: link({ pipeline, ...to }) }, text)),
    ),
    facts(
      !isOutput && [stats ? "Ran on" : "Calls", count(total)],
      ["Failed", failure > 0 && `${count(failure)} (${percent(failure, total)})`],
      [
        "Errors",
        Object.entries(errors).map(([kind, times]) => h("div", `${kind}: ${count(times)}`)),
      ],
      node.backlog && [
        "Waiting",
        `${count(node.backlog.waiting)}, ${count(node.backlog.leased)} leased`,
      ],
      ...(timing
        ? [
            ["Mean", timing.mean],
            ["Median", timing.p50],
            ["95th percentile", timing.p95],
            ["99th percentile", timing.p99],
          ]
        : []
      ).map(([name, seconds]) => [name, duration(seconds)]),
      ["Reads", codes(node.reads)],
      [
        "From",
        [
          node.reads_input && h("div", "the input"),
          node.reads_payload && h("div", "the payload"),
          ...steps(node.reads_from),
        ],
      ],
      ["After", steps(node.after)],
      ["Makes", codes(node.makes.filter((it) => !it.startsWith("-")))],
      ["Removes", codes(node.makes.filter((it) => it.startsWith("-")).map((it) => it.slice(1)))],
      ["Only when", codes(node.conditions)],
      ["Runs", [node.is_async && "async", ...flags].filter(Boolean).join(", ")],
    ),
    timing && h("small", "Percentiles are estimates from a histogram."),
    node.wrappers.length > 0 && [h("h3", "Wrappers, innermost first"), node.wrappers.map(wrapper)],
  ];
}

function wrapper({ name, settings, state, events }) {
  const happened = Object.entries(events).filter(([, times]) => times > 0);
  return h(
    "div.wrapper",
    h("div.title", h("b", name.replaceAll("_", " ")), state && badge(state)),
    h("div.muted", settings),
    h(
      "div",
      happened.map(([event, times]) => `${event.replaceAll("_", " ")} ${count(times)}`).join(" · "),
    ),
  );
}
