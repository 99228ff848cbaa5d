// A pipeline as a graph of what its components read and make.

import { admin, served } from "./api.js";
import { details } from "./component.js";
import { h } from "./dom.js";
import { count, counted, duration, percent, short } from "./format.js";
import { BOX, layout } from "./layout.js";
import { problem, summary } from "./overview.js";
import { badge } from "./parts.js";
import { link } from "./route.js";

const INPUT = "input";

export function graph(page) {
  let description, kpi, groups, revealed;
  return {
    async load({ pipeline }) {
      const dead = page.stats?.dead ? served(pipeline, "dead/groups") : { groups: [] };
      [description, kpi, { groups }] = await Promise.all([
        admin("pipeline", pipeline),
        admin("kpi", pipeline),
        dead,
      ]);
    },
    render(route) {
      const nodes = nodesOf(description, page.stats, groups);
      const chosen = nodes.find((node) => node.id === route.step) ?? null;
      // The room that the graph has is known only once it is on the page.
      const room = document.querySelector(".canvas")?.clientWidth;
      if (!room) requestAnimationFrame(page.render);
      if (room && chosen && revealed !== chosen.id) {
        requestAnimationFrame(() =>
          document.querySelector(".node.chosen")?.scrollIntoView({ block: "nearest" }),
        );
      }
      if (room) revealed = chosen?.id;
      return [
        problem(page.stats),
        h("section.card", summary(kpi, page.stats)),
        h(
          "div.split",
          h(
            "section.card",
            findings(route, nodes, description, page.stats),
            canvas(route, nodes, chosen, description, room ?? 600, Boolean(page.stats)),
          ),
          h(
            "aside.card.details",
            { class: chosen && "sheet", "aria-label": "Component" },
            details(route, chosen, page.stats),
          ),
        ),
      ];
    },
  };
}

/** The components in running order, each with what is wrong with it. */
function nodesOf({ initializer, steps, sinks }, stats, groups) {
  const nodes = [initializer, ...steps, ...sinks].filter(Boolean).map((component, at) => {
    const stage = stats && component.family === "sink" ? "outputs" : component.id;
    // With several outputs, the cause names the one that refused.
    const isOwn = (it) =>
      it.stage === stage &&
      (stage !== "outputs" ||
        sinks.length === 1 ||
        component.id.split(" ").every((word) => it.cause.includes(word)));
    const letters = groups.filter(isOwn).reduce((sum, it) => sum + it.letters, 0);
    const { failure, total } = component.counts;
    const breaker = component.wrappers.find((it) => ["open", "half_open"].includes(it.state));
    const backlog = stats?.stages.find((it) => it.stage === component.id);
    const badness =
      (breaker ? 2 : 0) + Math.max(total ? failure / total : 0, letters / (stats?.received || 1));
    return {
      ...component,
      key: `:${component.id}`,
      stage,
      number: at + 1,
      letters,
      breaker,
      backlog,
      badness,
      startsRow: component === sinks[0],
    };
  });
  const most = (measure) =>
    nodes.reduce((best, it) => (measure(it) > (best ? measure(best) : 0) ? it : best), null);
  const [worst, slowest] = [most((it) => it.badness), most((it) => it.counts.timing?.total)];
  const time = nodes.reduce((sum, it) => sum + (it.counts.timing?.total ?? 0), 0);
  return nodes.map((it) => ({
    ...it,
    isWorst: it === worst,
    isSlowest: it === slowest && nodes.length > 1,
    share: (it.counts.timing?.total ?? 0) / (time || 1),
  }));
}

function edgesOf(nodes, isServed) {
  const first = nodes.find((it) => it.family === "initializer");
  const known = new Set(nodes.map((it) => it.id));
  const edges = nodes.flatMap((node) => {
    const sources = new Set(
      [...node.reads_from, ...node.after].filter((id) => known.has(id)).map((id) => `:${id}`),
    );
    if (node.reads_input || (node.reads_payload && !first)) sources.add(INPUT);
    if (node.reads_payload && first && node !== first) sources.add(first.key);
    const order = (key) => nodes.findIndex((it) => it.key === key);
    return [...sources]
      .filter((from) => order(from) < order(node.key))
      .map((from) => ({ from, to: node.key, bundle: from }));
  });
  if (!isServed) return edges;
  // An output gets the whole document. A line from every stage would hide those that say something.
  const last = nodes.findLast((it) => it.family === "step")?.key ?? INPUT;
  const sinks = nodes.filter((it) => it.family === "sink");
  const toOutputs = sinks.map((sink) => ({ from: last, to: sink.key, bundle: last }));
  const faint = (edge) => ({ ...edge, isFaint: edge.from === INPUT });
  return [
    ...edges.filter((it) => !sinks.some((sink) => sink.key === it.to)).map(faint),
    ...toOutputs,
  ];
}

function findings(route, nodes, { counts }, stats) {
  const finding = (node, tone, title, text) =>
    node &&
    h(
      "a.finding",
      { class: tone, href: link({ ...route, step: node.id }) },
      h("strong", title),
      " ",
      h("b", node.id),
      " ",
      text,
    );
  const [worst, slowest] = [nodes.find((it) => it.isWorst), nodes.find((it) => it.isSlowest)];
  const behind = nodes
    .filter((it) => it.backlog?.waiting > it.backlog?.leased)
    .sort((a, b) => b.backlog.waiting - a.backlog.waiting)[0];
  const advice = stats
    ? ["Nothing has been sent yet. Try ", h("code", `weirline send ${stats.name} FILE`), "."]
    : "It has not run yet. Counts and times appear with its first run.";
  return h(
    "div.findings",
    finding(worst, "bad", "Failing", worst && trouble(worst)),
    finding(slowest, "warn", "Slowest", slowest && `${percent(slowest.share, 1)} of the time`),
    finding(behind, "info", "Backlog", behind && `${count(behind.backlog.waiting)} waiting`),
    counts.total || stats?.received
      ? !worst && h("span.finding.good", "No failures")
      : h("span.finding", advice),
  );
}

function trouble({ breaker, letters, counts }) {
  if (breaker) return `breaker ${breaker.state.replace("_", " ")}`;
  return letters
    ? counted(letters, "dead letter")
    : `${percent(counts.failure, counts.total)} failed`;
}

function canvas(route, nodes, chosen, description, room, isServed) {
  const [head, ...rest] = nodes;
  const all = [{ key: INPUT }, ...(head ? [{ ...head, startsRow: true }] : []), ...rest];
  const { width, height, corner, lines } = layout(all, edgesOf(nodes, isServed), room);
  const at = (key) => ({
    left: `${corner(key).x}px`,
    top: `${corner(key).y}px`,
    width: `${BOX.width}px`,
    height: `${BOX.height}px`,
  });
  const touches = ({ edge }) => [edge.from, edge.to].includes(chosen?.key);
  const path = (kind, test) =>
    h(`path.${kind}`, { d: [...new Set(lines.filter(test).flatMap((it) => it.pieces))].join("") });
  return h(
    "div.canvas",
    h(
      "div.plane",
      { style: { width: `${width}px`, height: `${height}px` } },
      h(
        "svg",
        { width, height, "aria-hidden": true },
        path("faint", (it) => it.edge.isFaint),
        path("edge", (it) => !it.edge.isFaint),
        path("chosen", touches),
      ),
      h(
        "div.node.source",
        { style: at(INPUT) },
        h("span.muted", "Input"),
        h("b", isServed ? "document" : description.input),
      ),
      nodes.map((node) =>
        h(
          "a.node",
          {
            class: [
              node.isWorst && "failing",
              node.isSlowest && "slowest",
              node === chosen && "chosen",
            ],
            style: at(node.key),
            href: link({ ...route, step: node === chosen ? null : node.id }),
            title: node.id,
            "data-key": node.key,
            "aria-current": node === chosen,
          },
          box(node, isServed),
        ),
      ),
    ),
  );
}

function box(node, isServed) {
  const { counts, backlog, family } = node;
  const kind = isServed
    ? node.name !== node.id && node.name
    : node.pipeline
      ? "pipeline"
      : family !== "step" && family;
  const figures =
    isServed && family === "sink"
      ? "gets the whole document"
      : [
          `${short(counts.total)} ${isServed ? "ran" : "calls"}`,
          counts.timing && `p50 ${duration(counts.timing.p50)}`,
        ]
          .filter(Boolean)
          .join(" · ");
  const marks = [
    node.badness > 0 && badge("failed", trouble(node)),
    node.isSlowest && h("span.badge.warn", "slowest"),
    backlog?.waiting > 0 && h("span.badge.info", `${short(backlog.waiting)} waiting`),
    node.wrappers
      .filter((it) => it !== node.breaker)
      .map((it) =>
        h(
          "span.badge.setting",
          { title: it.settings },
          `with ${it.name.replace("circuit_", "").replaceAll("_", " ")}`,
        ),
      ),
  ]
    .flat()
    .filter(Boolean);
  return [
    h(
      "span.name",
      h("b", family === "step" && isServed && h("small", `${node.number} `), node.id),
      kind && h("small", kind),
    ),
    h("span.muted", figures),
    marks.length ? h("span.marks", marks) : h("span.makes", flow(node, isServed)),
    h("span.share", { style: { width: `${100 * node.share}%` } }),
  ];
}

function flow({ reads, makes }, isServed) {
  const made = makes.length ? `→ ${makes.join(", ")}` : "";
  return isServed ? `${reads.join(", ")} ${made}` : made;
}
