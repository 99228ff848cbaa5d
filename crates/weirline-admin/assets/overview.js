// All pipelines, and the figures that head each one's graph.

import { admin, served } from "./api.js";
import { charts } from "./charts.js";
import { h } from "./dom.js";
import { count, counted, duration, percent } from "./format.js";
import { badge, empty } from "./parts.js";
import { link } from "./route.js";

export function overview(page) {
  let kpis, stats;
  return {
    async load() {
      [kpis, stats] = await Promise.all([admin("kpi"), page.server.is_server && served()]);
    },
    render() {
      if (!kpis.length) {
        return empty(
          "No pipelines yet",
          "Give the admin one with ",
          h("code", ".with(&pipeline)"),
          ", or check its include and exclude lists.",
        );
      }
      const own = (kpi) => (stats ? stats.pipelines.find((it) => it.name === kpi.id) : null);
      return [h("h1", "Pipelines"), kpis.map((kpi) => entry(kpi, own(kpi)))];
    },
  };
}

function entry(kpi, stats) {
  const pipeline = kpi.id;
  const { failure } = kpi.counts;
  const failures = stats
    ? h(
        "a",
        { href: link({ pipeline, view: "dead" }) },
        badge("dead", counted(failure, "dead letter")),
      )
    : h(
        "a",
        { href: link({ pipeline, view: "runs", only: "failed" }) },
        badge("failed", counted(failure, "failed run")),
      );
  const title = h(
    "div.title",
    h("h2", h("a", { href: link({ pipeline }) }, pipeline)),
    stats?.paused && badge("paused"),
    failure > 0 && failures,
  );
  return h("section.card", { "data-key": pipeline }, title, problem(stats), summary(kpi, stats));
}

export function problem(stats) {
  return (
    stats?.problem &&
    h(
      "p.notice.bad",
      h("strong", "It cannot deliver: "),
      `${stats.problem}. The documents are kept, and it keeps trying.`,
    )
  );
}

export function summary(kpi, stats) {
  const { total, success, timing } = kpi.counts;
  const figures = stats
    ? [
        ["Delivered", count(stats.delivered)],
        ["Discarded", count(stats.discarded)],
        ["Pending", count(stats.pending)],
        ["Dead", count(stats.dead)],
      ]
    : [
        ["Runs", count(total)],
        ["Succeeded", total ? percent(success, total) : "–"],
      ];
  figures.push(["Median", duration(timing?.p50)], ["95th percentile", duration(timing?.p95)]);
  const figure = ([name, value]) => h("div", h("dt", name), h("dd", value));
  return h(
    "div.summary",
    h("dl.figures", { class: stats && "six" }, figures.map(figure)),
    charts(kpi, stats ? "Documents" : "Runs"),
  );
}
