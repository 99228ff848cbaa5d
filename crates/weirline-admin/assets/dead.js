// Dead letters, by stage and cause.

import { parseExactly, Problem, served } from "./api.js";
import { h } from "./dom.js";
import { count, counted, cut } from "./format.js";
import { badge, button, card, confirmed, empty, searchForm, table, toast, when } from "./parts.js";
import { go, link } from "./route.js";

const PAGE = 50;
/** One search looks at a bounded number of letters, so a rare text takes several. */
const MOST_SEARCHES = 20;

async function handleAll(pipeline, verb, selection) {
  const sum = { handled: 0, superseded: 0 };
  for (let after; ;) {
    const done = await served(pipeline, `dead/${verb}`, {
      body: { ...selection, all: true, after },
    });
    sum.handled += done.handled;
    sum.superseded += done.superseded;
    if ((after = done.next) == null) return sum;
    toast(`${count(sum.handled)} so far…`);
  }
}

export async function replay(pipeline, selection) {
  const { handled, superseded } = await handleAll(pipeline, "replay", selection);
  const skipped = superseded
    ? ` Skipped ${count(superseded)}, of which a later version has been delivered.`
    : "";
  return `Replayed ${counted(handled, "dead letter")}.${skipped}`;
}

export async function remove(pipeline, selection, what) {
  if (
    !(await confirmed(
      `Remove ${what}?`,
      "A removed document counts as discarded, and cannot be brought back.",
      "Remove",
    ))
  )
    return null;
  return `Removed ${counted((await handleAll(pipeline, "remove", selection)).handled, "dead letter")}.`;
}

/** Text that starts with "{" is a query. */
function selectionOf({ group, stage, text }) {
  const selection = { group: group && Number(group), stage };
  if (!text?.trimStart().startsWith("{")) return { ...selection, text };
  try {
    return { ...selection, query: parseExactly(text) };
  } catch {
    const error = 'A query is written as JSON, with all its quotes: {"equals": {"lang": "en"}}';
    throw new Problem(400, { error });
  }
}

export function dead(page) {
  let groups, found, asked, refusal;

  async function search(route) {
    const body = { ...selectionOf(route), after: route.after && Number(route.after), most: PAGE };
    const ask = (more) => served(route.pipeline, "dead/search", { body: { ...body, ...more } });
    // An id is found at once, however many letters there are.
    const exact = body.text && !body.after && (await ask({ text: undefined, id: body.text }));
    if (exact?.letters?.length)
      return { ...exact, selection: { ...selectionOf(route), text: undefined, id: body.text } };
    let result = await ask();
    for (let made = 1; made < MOST_SEARCHES && !result.letters.length && result.next; made++)
      result = await ask({ after: result.next });
    return { ...result, selection: selectionOf(route) };
  }

  return {
    async load(route) {
      ({ groups } = await served(route.pipeline, "dead/groups"));
      const key = `${link(route)} ${page.stats.dead}`;
      if (key === asked) return;
      refusal = null;
      found = await search(route).catch((problem) => {
        if (problem.status !== 400) throw problem;
        refusal = problem.message;
        return { letters: [] };
      });
      asked = key;
    },
    render(route) {
      if (!groups.length)
        return empty(
          "No dead letters",
          "A document that a stage or an output keeps failing on is kept here, with its cause, until you replay or remove it.",
        );
      return h(
        "div.split.lead",
        causes(route, groups),
        letters(page, route, found, groups, refusal),
      );
    },
  };
}

function causes(route, groups) {
  const to = (more) => link({ pipeline: route.pipeline, view: "dead", text: route.text, ...more });
  const sum = (all) => all.reduce((total, it) => total + it.letters, 0);
  const item = (kind, text, number, href, isCurrent) =>
    h(
      `a.${kind}`,
      { href, "aria-current": isCurrent, "data-key": href },
      h("span", text),
      h("span.badge", count(number)),
    );
  return h(
    "nav.card.groups",
    { "aria-label": "Causes" },
    item("stage", "All stages", sum(groups), to(), !route.group && !route.stage),
    [...Map.groupBy(groups, (it) => it.stage)].map(([stage, own]) => [
      item("stage", stage, sum(own), to({ stage }), route.stage === stage),
      own.map((it) =>
        item(
          "group",
          it.cause.split("; ")[0],
          it.letters,
          to({ group: it.group }),
          route.group === String(it.group),
        ),
      ),
    ]),
  );
}

function letters(page, route, { letters, next, selection }, groups, refusal) {
  const { pipeline, group, stage, text } = route;
  const own = groups.filter(
    (it) => (!group || String(it.group) === group) && (!stage || it.stage === stage),
  );
  const number = own.reduce((sum, it) => sum + it.letters, 0);
  // How many match a search is known only if they are all here.
  const known = !text ? number : !next && !route.after ? letters.length : null;
  const which = known ? `all ${count(known)}` : "all that match";
  const row = (it) => [
    { "data-key": it.sequence },
    [
      h(
        "a.row",
        { href: link({ pipeline, view: "documents", id: it.id, sequence: it.sequence }) },
        cut(it.id, 80),
      ),
      it.superseded && [" ", badge("superseded")],
    ],
    h("span.cause", h("b", `${it.stage}: `), cut(it.cause, 300)),
    when(it.died_at),
  ];
  const none = next
    ? empty("None so far", "There are more letters to search.")
    : empty("No dead letter matches", "Try another word, or choose All stages.");
  return card(
    null,
    h(
      "div.title",
      searchForm('An id, words of the cause, or a query such as {"exists": "url"}', text, (typed) =>
        go({ ...route, text: typed, after: null }),
      ),
      letters.length > 0 &&
        h(
          "div.actions",
          button(
            `Replay ${which}`,
            page.act(() => replay(pipeline, selection)),
            { class: "primary" },
          ),
          button(
            `Remove ${which}`,
            page.act(() =>
              remove(
                pipeline,
                selection,
                known
                  ? counted(known, "dead letter")
                  : `all dead letters that match, also beyond these ${letters.length}`,
              ),
            ),
          ),
        ),
    ),
    refusal
      ? h("p.notice.bad", refusal)
      : letters.length
        ? table(["Id", "Cause", "Died"], letters.map(row))
        : none,
    h(
      "div.actions",
      route.after && h("a.button", { href: link({ ...route, after: null }) }, "Back to the oldest"),
      next &&
        h(
          "a.button",
          { href: link({ ...route, after: next }) },
          letters.length ? "Later ones" : "Search on",
        ),
    ),
  );
}
