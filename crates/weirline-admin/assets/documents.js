// A document by its id, and the latest ones.

import { served, unlessMissing } from "./api.js";
import { remove, replay } from "./dead.js";
import { h } from "./dom.js";
import { time } from "./format.js";
import { badge, button, card, empty, facts, searchForm, table, when } from "./parts.js";
import { go, link } from "./route.js";
import { traceView } from "./trace.js";

export function documents(page) {
  let recent, history, version, chain, asked, askedAt;

  async function lookUp({ pipeline, id, sequence, field, child }) {
    history = await unlessMissing(served(pipeline, "history", { query: { id, brief: true } }));
    const own = history?.versions.find((it) => !sequence || String(it.sequence) === sequence);
    const query = { id: history?.id, sequence: own?.sequence ?? sequence };
    const isKnown =
      own &&
      ["sequence", "state", "finished_at"].every((key) => own[key] === version?.[key]) &&
      own.finished_at;
    if (!isKnown)
      version =
        history &&
        (await unlessMissing(served(pipeline, "history", { query, exact: true })))?.versions[0];
    chain =
      field &&
      version?.trace &&
      (await unlessMissing(
        served(pipeline, "source", {
          query: { ...query, field, child: childOf(id, child) },
          exact: true,
        }),
      ));
  }

  // The id of a child leads to its parent.
  const childOf = (id, child) => child ?? (id !== history.id ? id : undefined);

  return {
    async load(route) {
      if (!route.id) {
        // The list stands still under the pointer, so that a click hits the document that was meant.
        if (!(recent && document.querySelector("tbody:hover, tbody:focus-within")))
          recent = (await served(route.pipeline, "recent")).documents;
        return;
      }
      // A look-up is a search, so one that has its answer is seldom repeated.
      const key = `${link(route)} ${page.stats.dead}`;
      if (
        key === asked &&
        version?.finished_at &&
        version.state !== "dead" &&
        Date.now() - askedAt < 10_000
      )
        return;
      await lookUp(route);
      [asked, askedAt] = [key, Date.now()];
    },
    render(route) {
      const { pipeline, id } = route;
      const search = searchForm(
        "Document id",
        id,
        (text) => go({ pipeline, view: "documents", id: text }),
        "Look up",
      );
      if (!id) return [search, latest(route, recent)];
      if (!version)
        return [
          search,
          empty(
            `No document has the id “${id}”`,
            "It was never accepted, or it finished too long ago to be kept. Ids are case-sensitive.",
          ),
        ];
      const chosen = { field: route.field, child: childOf(id, route.child) };
      return [
        search,
        heading(page, route, history, version),
        version.trace
          ? traceView(version.trace, chosen, chain, (picked) =>
              go({
                pipeline,
                view: "documents",
                id: history.id,
                sequence: version.sequence,
                ...picked,
              }),
            )
          : card("As it was sent", h("pre", JSON.stringify(version.original, null, 2))),
      ];
    },
  };
}

function latest(route, recent) {
  const row = ({ id, sequence, state, finished_at }) => [
    { "data-key": sequence },
    h("a.row", { href: link({ ...route, id, sequence }) }, id),
    badge(state),
    when(finished_at),
  ];
  const advice = [
    "Send some with ",
    h("code", `weirline send ${route.pipeline} FILE`),
    ". One that is still pending can be looked up by its id.",
  ];
  return card(
    "Finished last",
    recent.length
      ? table(["Id", "State", "Finished"], recent.map(row))
      : empty("No document has finished yet", advice),
  );
}

function heading(page, route, history, version) {
  const { pipeline } = route;
  const { sequence, state, stage, cause } = version;
  const waits = {
    queued: page.stats.paused
      ? "It is stored, and goes on when the pipeline is resumed."
      : "It is stored, and on its way.",
    held: "It waits until an earlier version of this id has finished.",
    waiting: `It waits for a worker at ${stage}.`,
  }[state];
  const other = (it) =>
    h(
      "a",
      {
        href: link({ ...route, sequence: it.sequence, child: null }),
        "aria-current": it.sequence === sequence,
      },
      `${history.versions.length - history.versions.indexOf(it)}. ${it.action}, `,
      when(it.accepted_at),
      " ",
      badge(it.state),
    );
  return h(
    "section.card.head",
    h(
      "div.title",
      h("h2", history.id),
      badge(state),
      h("span.spacer"),
      state === "dead" &&
        h(
          "div.actions",
          h(
            "a.button",
            { href: link({ pipeline, view: "file", id: history.id, sequence }) },
            "Mend the pipeline with it",
          ),
          button(
            "Replay",
            page.act(() => replay(pipeline, { sequences: [sequence] })),
            { class: "primary" },
          ),
          button(
            "Remove",
            page.act(() => remove(pipeline, { sequences: [sequence] }, "this dead letter")),
          ),
        ),
    ),
    cause && h("p.notice.bad", h("strong", `${stage}: `), cause),
    waits && h("p.notice.warn", waits),
    facts(
      ["Action", version.action],
      ["Accepted", time(version.accepted_at)],
      ["Finished", version.finished_at && time(version.finished_at)],
      [
        "Pipeline",
        version.pipeline_version &&
          h(
            "a",
            { href: link({ pipeline, view: "file", version: version.pipeline_version }) },
            `version ${version.pipeline_version}`,
          ),
      ],
      [
        "Versions",
        history.versions.length > 1 &&
          h("nav.choices", { "aria-label": "Versions of this id" }, history.versions.map(other)),
      ],
    ),
  );
}
