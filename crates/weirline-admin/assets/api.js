// Requests to the page's own server.

const PAGE = new URL("../", import.meta.url);
const TOKEN = `weirline token ${PAGE.pathname}`;

/** A request that failed. Its status is 0 if the server could not be reached. */
export class Problem extends Error {
  constructor(status, body) {
    super(body.error ?? `the server answered with status ${status}`);
    Object.assign(this, { status, line: body.line, column: body.column });
  }
}

export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  set: (value) => sessionStorage.setItem(TOKEN, value),
  forget: () => sessionStorage.removeItem(TOKEN),
};

// A number that a float would change keeps its spelling.
function exactly(_, value, context) {
  const isChanged = typeof value === "number" && context && context.source !== String(value);
  return isChanged ? JSON.rawJSON(context.source) : value;
}

export const parseExactly = (text) => JSON.parse(text, exactly);

async function request(url, { body, query = {}, exact } = {}) {
  for (const [name, value] of Object.entries(query)) {
    if (value != null) url.searchParams.set(name, value);
  }
  // A browser logs each status from 400 as an error, also those that the page expects.
  const headers = { Prefer: "status=200" };
  if (token.get()) headers.Authorization = `Bearer ${token.get()}`;
  let reply, text;
  try {
    reply = await fetch(url, {
      method: body === undefined ? "GET" : "POST",
      body: typeof body === "object" ? JSON.stringify(body) : body,
      headers,
      signal: AbortSignal.timeout(body === undefined ? 10_000 : 120_000),
    });
    text = await reply.text();
  } catch {
    throw new Problem(0, { error: "the server cannot be reached" });
  }
  const status = Number(reply.headers.get("Weirline-Status") ?? reply.status);
  const isJson = reply.headers.get("Content-Type")?.includes("json");
  if (status !== 200 || !isJson) throw new Problem(status, isJson ? JSON.parse(text) : {});
  return JSON.parse(text, exact ? exactly : undefined);
}

const path = (parts) => parts.map(encodeURIComponent).join("/");

/** What any program with the page answers. */
export const admin = (...parts) => request(new URL(`api/${path(parts)}`, PAGE));

/** The API of `weirline serve` for one pipeline or, without a name, the list of them. */
export function served(name, route, options) {
  const own = name === undefined ? "" : `/${path([name])}/${route}`;
  return request(new URL(`../v1/pipelines${own}`, PAGE), options);
}

/** Gives null where there is no such thing. */
export const unlessMissing = (asked) =>
  asked.catch((problem) => (problem.status === 404 ? null : Promise.reject(problem)));
