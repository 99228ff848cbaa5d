// What each stage did to one document, and where a field's value came from.

import { h } from "./dom.js";
import { counted, cut, duration } from "./format.js";
import { badge, button, card } from "./parts.js";

const MOST_FIELDS = 400;
const MOST_CHILDREN = 200;

const isObject = (value) =>
  value !== null && typeof value === "object" && !Array.isArray(value) && !JSON.isRawJSON?.(value);
const value = (it, most = 300, kind = "code") => h(kind, cut(JSON.stringify(it), most));
const idOf = (journey) =>
  typeof journey.id === "string" ? journey.id : JSON.stringify(journey.id);

/** `choose` gets the `field` and the `child` that the user picks, and `chain` is for those. */
export function traceView(trace, { field, child }, chain, choose) {
  const descent = descentTo(trace, child) ?? [trace];
  const own = descent.at(-1);
  const pick = (path, text = path) =>
    button(text, () => choose({ field: path, child }), {
      class: "field",
      "aria-pressed": String(path === field),
    });
  const rows = [...leaves(own.output ?? replayed(trace.input, descent), "", 0)];
  const title =
    { kept: "Fields, as the outputs get them", waiting: "Fields so far" }[own.fate] ??
    "Fields after its last stage";
  return [
    trace.children?.length > 0 &&
      children(trace, own, (picked) => choose({ field, child: picked })),
    h(
      "div.split.even",
      card(
        title,
        h(
          "div.fields",
          rows
            .slice(0, MOST_FIELDS)
            .map(([path, it]) =>
              h("div", { class: path === field && "chosen" }, pick(path), value(it)),
            ),
        ),
        rows.length > MOST_FIELDS &&
          h("p.muted", `And ${counted(rows.length - MOST_FIELDS, "more field")}.`),
        !rows.length && h("p.muted", "It has no fields."),
      ),
      h(
        "aside.card.source",
        { class: chain && "sheet", "aria-label": "Source", "aria-live": "polite" },
        chain
          ? source(chain, () => choose({ child }))
          : [
              h("h2", "Where a value came from"),
              h(
                "p.muted",
                "Choose any field to follow it back, through each stage that made it, to the input.",
              ),
            ],
      ),
    ),
    card(
      "What each stage did",
      stages(
        descent.flatMap((it) => it.stages),
        pick,
      ),
    ),
  ];
}

function descentTo(journey, id) {
  for (const child of journey.children ?? []) {
    const below = idOf(child) === id ? [child] : descentTo(child, id);
    if (below) return [journey, ...below];
  }
  return null;
}

function children(trace, own, choose) {
  const below = (journey) => (journey.children ?? []).flatMap((child) => [child, ...below(child)]);
  const all = below(trace);
  const option = (journey, text, id) =>
    button(
      [
        text,
        " ",
        journey.fate === "kept" && trace.fate === "rejected"
          ? badge("held", "held back")
          : badge(journey.fate),
      ],
      () => choose(id),
      {
        "aria-pressed": String(journey === own),
      },
    );
  const shown = all.filter((it, at) => at < MOST_CHILDREN || it === own || it.fate === "rejected");
  return card(
    `It was split into ${all.length} ${all.length === 1 ? "child" : "children"}`,
    h(
      "div.actions.children",
      option(trace, "The parent"),
      shown.map((it) => option(it, idOf(it), idOf(it))),
    ),
  );
}

/** Each field with its path. Objects are opened, and lists are one value. */
function* leaves(object, prefix, depth) {
  for (const [key, inner] of Object.entries(object)) {
    const path = prefix + key.replace(/[\\.]/g, "\\$&");
    if (isObject(inner) && Object.keys(inner).length && depth < 4)
      yield* leaves(inner, `${path}.`, depth + 1);
    else yield [path, inner];
  }
}

/** A document that did not come out, from its input and the edits that took effect. */
function replayed(input, descent) {
  const edited = (object, [key, ...rest], edit) => {
    const fields = new Map(Object.entries(isObject(object) ? object : {}));
    if (rest.length) fields.set(key, edited(fields.get(key), rest, edit));
    else if (edit.removed) fields.delete(key);
    else fields.set(key, edit.value);
    return Object.fromEntries(fields);
  };
  const keys = (path) =>
    (path.match(/(?:\\.|[^.\\])+/g) ?? [""]).map((key) => key.replace(/\\(.)/g, "$1"));
  const steps = descent
    .flatMap((it) => it.stages)
    .filter((it) => ["changed", "split", "made"].includes(it.outcome));
  return steps
    .flatMap((it) => it.edits ?? [])
    .reduce((object, edit) => edited(object, keys(edit.field), edit), input ?? {});
}

function source({ field, links, suggestion }, close) {
  const root = h("ul.tree");
  const lists = [root];
  for (const link of links) {
    const how = {
      input: "from the input",
      missing: "is missing",
      set: ["set by ", h("b", link.stage)],
      removed: ["removed by ", h("b", link.stage)],
      file: link.stage ? ["a file, attached by ", h("b", link.stage)] : "a file that came with it",
    }[link.source];
    lists[link.depth + 1] = h("ul");
    lists[link.depth].append(
      h(
        "li",
        h("code.path", link.name),
        " ",
        h("span.how", { class: link.source }, how, link.repeated && ", as above"),
        "value" in link && value(link.value, 2000, "code.value"),
        lists[link.depth + 1],
      ),
    );
  }
  return [
    h(
      "div.title",
      h("h2", "Where ", h("code", field), " came from"),
      h("span.spacer"),
      button("Close", close, { class: "quiet" }),
    ),
    root,
    suggestion && h("p.muted", "Try ", h("code", suggestion), "."),
  ];
}

function stages(all, pick) {
  // The time of a skipped stage is only the wait for its turn.
  const steps = all.map((it) => (it.outcome === "skipped" ? { ...it, ns: 0 } : it));
  if (!steps.length) return h("p.muted", "No stage has run on it.");
  const whole = steps.reduce((sum, it) => sum + it.ns, 0) || 1;
  let start = 0;
  return h(
    "ol.waterfall.stages",
    steps.map((step) => {
      const style = {
        left: `${Math.min(99.5, (100 * start) / whole)}%`,
        width: `${(100 * step.ns) / whole}%`,
      };
      start += step.ns;
      return h(
        "li",
        { class: ["skipped", "unchanged", "missing"].includes(step.outcome) && "idle" },
        h(
          "span.name",
          h("b", step.stage),
          step.kind !== step.stage && h("small", ` ${step.kind}`),
          " ",
          badge(step.outcome, step.outcome === "missing" ? "nothing to read" : undefined),
        ),
        h("span.track", h("span.span", { class: step.outcome === "failed" && "bad", style })),
        h("span.number", step.ns ? duration(step.ns / 1e9) : ""),
        h(
          "div.notes",
          step.cause && h("p.notice.bad", step.cause),
          step.attempts > 1 && h("div.muted", `after ${step.attempts} attempts`),
          [...(step.unmet ?? []), ...(step.met ?? [])].map((it) => reason(it, Boolean(step.met))),
          (step.edits ?? [])
            .slice(0, MOST_FIELDS)
            .map((edit) =>
              h(
                "div.edit",
                pick(edit.field),
                "before" in edit && value(edit.before, 120, "del"),
                edit.removed ? h("span.muted", "removed") : value(edit.value, 200, "ins"),
              ),
            ),
          step.attached?.map((name) => h("div", "attached ", h("code", name))),
        ),
      );
    }),
  );
}

function reason(test, isMet) {
  const wanted = [
    test.not && "not",
    test.field,
    test.test.replace("_", " "),
    "value" in test && JSON.stringify(test.value),
  ];
  const found = test.field && ["; it is ", "found" in test ? value(test.found, 80) : "missing"];
  return h(
    "div.muted",
    isMet ? "because " : "only when ",
    h("code", wanted.filter(Boolean).join(" ")),
    !isMet && found,
  );
}
