// Shows the view that the address names, and keeps it up to date.
//
// A view is a function of the page that gives `load(route)` and `render(route)`.

import { admin, Problem, served, token } from "./api.js";
import { dead } from "./dead.js";
import { documents } from "./documents.js";
import { h, update } from "./dom.js";
import { file } from "./file.js";
import { graph } from "./graph.js";
import { header } from "./header.js";
import { overview } from "./overview.js";
import { empty, toast } from "./parts.js";
import { current, link } from "./route.js";
import { runs } from "./runs.js";
import { workers } from "./workers.js";

const EVERY_MS = 1000;
const place = (id) => document.getElementById(id);

const page = {
  /** What `api/ping` said. */
  server: null,
  /** Under `weirline serve`, those of the pipeline that is shown. */
  stats: null,
  render,
  refresh,
  /** Makes a handler that shows what `action` gives, or why it failed. */
  act: (action) => async (event) => {
    const control = event?.currentTarget;
    if (control?.isBusy) return;
    if (control) control.isBusy = true;
    try {
      const said = await action();
      if (said) toast(said);
    } catch (problem) {
      if (!(problem instanceof Problem)) throw problem;
      toast(`That was not done: ${problem.message}`, "bad");
    } finally {
      if (control) control.isBusy = false;
    }
    await refresh();
  },
};

let shown = { key: null };
let timer;

async function refresh() {
  clearTimeout(timer);
  const route = current();
  const key = link({ pipeline: route.pipeline, view: route.view });
  if (shown.key !== key) {
    if (shown.pipeline !== route.pipeline) page.stats = null;
    const isNavigation = shown.key !== null;
    shown = { key, pipeline: route.pipeline, turn: 0 };
    render();
    if (isNavigation) place("view").focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  const own = shown;
  const turn = ++own.turn;
  let problem = null;
  try {
    // One at a time, so that a slow answer cannot overwrite a later one.
    await (own.loading = Promise.allSettled([own.loading]).then(() => load(own, route)));
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    problem = error;
  }
  if (own !== shown || turn !== own.turn) return;
  own.problem = problem;
  render();
  if (!document.hidden && !needsLogin()) timer = setTimeout(refresh, EVERY_MS);
}

async function load(own, route) {
  page.server ??= await admin("ping");
  if (page.server.needs_token && !token.get()) throw new Problem(401, {});
  const views = page.server.is_server ? { graph, documents, dead, workers, file } : { graph, runs };
  const make = route.pipeline ? Object.hasOwn(views, route.view) && views[route.view] : overview;
  if (!make) throw new Problem(404, { error: "there is no such view" });
  own.view ??= make(page);
  if (page.server.is_server && route.pipeline) {
    const stats = await served(route.pipeline, "stats");
    if (own !== shown) return;
    page.stats = stats;
  }
  await own.view.load(route);
  own.route = route;
}

const needsLogin = () => page.server?.needs_token && [401, 403].includes(shown.problem?.status);

function render() {
  const { problem, view, route, key } = shown;
  const { pipeline, view: name } = current();
  document.title = [pipeline && name !== "graph" && name, pipeline, "Weirline"]
    .filter(Boolean)
    .join(" · ");
  update(place("top"), header(page, current(), needsLogin(), Boolean(problem)));
  const isPassing = problem && (problem.status === 0 || problem.status >= 500);
  update(
    place("banner"),
    isPassing &&
      h(
        "p.notice.bad",
        h("strong", "Disconnected: "),
        `${problem.message}. Check that it is running. `,
        route
          ? "This is its last known state, and the page keeps trying."
          : "The page keeps trying.",
      ),
  );
  let content = h("p.empty.loading", "Loading…");
  if (needsLogin()) content = login(problem);
  else if (problem && !isPassing)
    content = empty(
      "This cannot be shown",
      `${problem.message}. `,
      h("a", { href: link() }, "Go to the pipelines"),
    );
  else if (route) content = view.render(route);
  else if (problem) content = null;
  update(place("view"), h("div", { "data-key": key }, content));
  if (needsLogin()) place("view").querySelector("input").focus();
}

function login(problem) {
  const onsubmit = (event) => {
    event.preventDefault();
    token.set(event.target.elements.token.value.trim());
    refresh();
  };
  const source = page.server.is_server
    ? "the server's WEIRLINE_ADMIN_TOKEN"
    : "the one that the program gave its admin page";
  const field = {
    name: "token",
    type: "password",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
    autocomplete: "current-password",
  };
  return h(
    "form.card.login",
    { onsubmit },
    h("h1", "Sign in"),
    h("p.muted", `The token is ${source}. It is kept until you close this tab.`),
    h("label", "Token", h("input", field)),
    token.get() &&
      h(
        "p.notice.bad",
        { role: "alert" },
        problem.status === 403 ? "That is not the admin token." : "That token is wrong.",
      ),
    h("button.primary", "Sign in"),
  );
}

addEventListener("hashchange", refresh);
addEventListener("resize", render);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
refresh();
