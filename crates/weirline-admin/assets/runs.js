// The recent and the failed runs of a program's pipeline.

import { admin, unlessMissing } from "./api.js";
import { h } from "./dom.js";
import { count, counted, cut, duration, time } from "./format.js";
import { badge, card, empty, facts, table, when } from "./parts.js";
import { link } from "./route.js";

const state = (run) => (run.failed ? "failed" : run.troubled ? "recovered" : "ok");

export function runs() {
  let list, run;
  return {
    async load({ pipeline, run: uid }) {
      // The list stands still under the pointer, so that a click hits the run that was meant.
      if (!uid && !(list && document.querySelector("tbody:hover, tbody:focus-within")))
        list = await admin("runs", pipeline);
      if (uid && run?.uid !== uid) run = await unlessMissing(admin("runs", pipeline, uid));
    },
    render(route) {
      const back = h("a", { href: link({ ...route, run: null, result: null }) }, "← All runs");
      if (!route.run) return listed(route, list);
      return run
        ? [h("p.back", back), one(route, run)]
        : empty("This run is no longer kept", "Only the latest runs are. ", back);
    },
  };
}

function listed(route, all) {
  const filter = (only, text) =>
    h("a", { href: link({ ...route, only }), "aria-current": (route.only ?? null) === only }, text);
  const shown = all.filter((run) => !route.only || run.failed || run.troubled);
  const row = (run) => [
    { "data-key": run.uid },
    badge(state(run)),
    h("a.row", { href: link({ ...route, run: run.uid }) }, when(run.started_at)),
    duration(run.seconds),
    h(
      "span.cause",
      run.error
        ? [run.error.component && h("b", `${run.error.component}: `), cut(run.error.message, 200)]
        : Object.entries(run.tags)
            .map((it) => it.join("="))
            .join(" "),
    ),
  ];
  return card(
    null,
    h(
      "div.title",
      h("h2", "Runs"),
      h(
        "nav.choices",
        { "aria-label": "Filter" },
        filter(null, "All"),
        filter("failed", "With failures"),
      ),
      h("span.muted", "A busy pipeline keeps a sample."),
    ),
    shown.length
      ? table(["State", "Started", ">Took", "Error or tags"], shown.map(row))
      : empty(
          route.only ? "No run has failed" : "No runs yet",
          "They appear here as the program makes them.",
        ),
  );
}

function one(route, run) {
  const { error } = run;
  return [
    h(
      "section.card.head",
      h("div.title", h("h2", "Run ", h("code", run.uid)), badge(state(run))),
      error &&
        h("p.notice.bad", error.component && h("strong", `${error.component}: `), error.message),
      facts(
        ["Started", time(run.started_at)],
        ["Took", duration(run.seconds)],
        ["Author", run.author],
        ["Tags", Object.entries(run.tags).map((it) => [h("code", it.join("=")), " "])],
        ["Input", run.input && h("code", run.input)],
      ),
    ),
    card(
      "Calls",
      h(
        "ol.waterfall",
        run.calls.map((it) => call(route, it, run.seconds)),
      ),
      leftOut(run.calls_left_out, "call"),
    ),
    results(route, run),
  ];
}

const leftOut = (number, thing) =>
  number > 0 && h("p.muted", `${counted(number, `more ${thing}`)} of this run did not fit.`);

function call(
  { pipeline },
  { component, object, start, seconds, attempts, error, recovered, retries },
  whole,
) {
  const span = (from, length) => ({
    left: `${Math.min(99.5, (100 * from) / whole)}%`,
    width: `${(100 * length) / whole}%`,
  });
  return h(
    "li",
    h(
      "span.name",
      h("a", { href: link({ pipeline, step: component }) }, component),
      object && h("small", ` ${object}`),
    ),
    h(
      "span.track",
      h("span.span", { class: error && (recovered ? "warn" : "bad"), style: span(start, seconds) }),
      retries.map((it) =>
        h("span.span.wait", { title: "waiting to try again", style: span(it.at, it.wait) }),
      ),
    ),
    h("span.number", duration(seconds)),
    (error || attempts > 1) &&
      h(
        "div.notes",
        retries.map((it, at) =>
          h(
            "div",
            badge("waiting", `attempt ${at + 1}`),
            ` ${it.message}; waited ${duration(it.wait)}`,
          ),
        ),
        error
          ? h(
              "div",
              badge(
                recovered ? "recovered" : "failed",
                attempts > 1 ? `attempt ${attempts}` : undefined,
              ),
              ` ${error.message}`,
            )
          : h("div", badge("ok", `attempt ${attempts}`), " succeeded"),
      ),
  );
}

function results(route, run) {
  const byId = new Map(run.results.map((it) => [it.id, it]));
  const chosen = byId.get(Number(route.result)) ?? run.results.at(-1);
  if (!chosen)
    return card(
      "Results",
      h("p.muted", "This run made none."),
      leftOut(run.results_left_out, "result"),
    );
  const row = (it) => [
    { class: it === chosen && "chosen" },
    h("a.row.whole", { href: link({ ...route, result: it.id }) }, `${it.name} #${it.id}`),
    h("span.whole", it.step),
    it.value == null ? h("span.muted", "not shown") : h("code", cut(it.value, 160)),
  ];
  return h(
    "div.split.even",
    card(
      "Results",
      table(["Result", "Made by", "Value"], run.results.map(row)),
      leftOut(run.results_left_out, "result"),
      run.results.some((it) => it.value == null) &&
        h(
          "p.muted",
          "A value is shown only if the program opts in, with ",
          h("code", ".show::<T>()"),
          ".",
        ),
    ),
    h(
      "aside.card",
      h("h2", `Where ${chosen.name} #${chosen.id} came from`),
      h("ul.tree", origin(chosen, byId, new Set())),
    ),
  );
}

function origin(result, byId, seen) {
  const isRepeated = seen.has(result.id);
  seen.add(result.id);
  const source = (it) => {
    if (byId.has(it.id)) return origin(byId.get(it.id), byId, seen);
    const words = {
      input: "the input",
      payload: `the payload, by ${it.initializer}`,
      context: it.key ? `the context's ${it.key}` : "the context",
      result: `result #${it.id}`,
      all_results: `all ${count(it.before ?? 0)} results before it`,
    };
    return h(
      "li",
      h("span.muted", words[it.kind]),
      it.read?.length > 0 && h("ul", it.read.map(source)),
    );
  };
  const how = [
    result.recovered ? "by the error handler of" : "by",
    result.step,
    result.attempts > 1 && `after ${result.attempts} attempts`,
    !result.current && "in an earlier run",
    isRepeated && "(as above)",
  ];
  return h(
    "li",
    h("b", `${result.name} #${result.id}`),
    h("span.muted", ` ${how.filter(Boolean).join(" ")}`),
    !isRepeated && [
      result.value != null && h("code.value", result.value),
      result.read.length > 0 && h("ul", result.read.map(source)),
    ],
  );
}
