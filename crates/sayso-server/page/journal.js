// What was decided: a search with its summary, or one decision in full.

import { api } from "./api.js";
import { answering, call, review } from "./call.js";
import { attempt, count, empty, fill, form, h, labelled, outcome, tell, time } from "./dom.js";

const [MINUTE, HOUR, DAY] = [60e3, 3600e3, 86400e3];
/** The words, the length of a bar, and how many bars. */
const RANGES = {
  hour: ["Last hour", 2 * MINUTE, 30],
  day: ["Last 24 hours", HOUR, 24],
  week: ["Last 7 days", 6 * HOUR, 28],
  month: ["Last 30 days", DAY, 30],
  year: ["Last year", 7 * DAY, 53],
};
const OUTCOMES = ["allow", "ask", "block"];
const PAGE = 50;

export function row(record, ...more) {
  const who = h("span.who", h("bdi", record.agent), " ", h("bdi.tool", record.tool));
  const answer = record.review && h("span.hint", record.review.approved ? " approved" : " denied");
  const mark = h("span.mark", more.length ? more : outcome(record.outcome));
  return h("li", h("a.row", { href: `#journal/${record.id}` }, mark, who, h("bdi.gist", record.gist), h("span.when", answer, " ", time(record.time))));
}

function filters(search, range) {
  const input = (name, placeholder) => h("input", { name, placeholder, type: "search", value: search.get(name) ?? "" });
  const select = (name, chosen, options) => h("select", { name }, options.map(([value, words]) => h("option", { value, selected: value === chosen }, words)));
  const submit = ({ target }) => {
    const next = `#journal?${new URLSearchParams([...new FormData(target)].filter(([, value]) => value))}`;
    if (location.hash === next) dispatchEvent(new Event("hashchange"));
    else location.hash = next;
  };
  return form(
    "filters",
    submit,
    labelled("Search", input("q", "Arguments, reason or rule")),
    labelled("Agent", input("agent", "Any")),
    labelled("Tool", input("tool", "Any, or send_*")),
    labelled("Outcome", select("outcome", search.get("outcome"), [["", "Any"], ...OUTCOMES.map((own) => [own, own])])),
    labelled("Time", select("range", range, Object.entries(RANGES).map(([key, [words]]) => [key, words]))),
    h("button.primary", "Search"),
  );
}

function chart({ periods, partial }, first, step, length) {
  const byStart = new Map(periods.map((own) => [Date.parse(own.start), own]));
  const tallest = Math.max(1, ...periods.map(({ allow, ask, block }) => allow + ask + block));
  const bars = Array.from({ length }, (_, place) => {
    const start = first + place * step;
    const counts = OUTCOMES.map((word) => [word, byStart.get(start)?.[word] ?? 0]);
    const parts = counts.filter(([, number]) => number).map(([word, number]) => {
      const part = h(`span.${word}`);
      part.style.height = `${(100 * number) / tallest}%`;
      return part;
    });
    return h("div", { title: `${new Date(start).toLocaleString()}: ${counts.map(([word, number]) => `${number} ${word}`).join(", ")}` }, parts);
  });
  const totals = OUTCOMES.map((word) => h("span", outcome(word), " ", periods.reduce((sum, own) => sum + own[word], 0).toLocaleString()));
  return h(
    "section.card",
    h("h2", "Decisions over time"),
    h("p.totals", totals),
    h("div.chart", { role: "img", "aria-label": `The busiest period had ${count(tallest, "decision")}.` }, bars),
    h("p.axis.hint", time(new Date(first).toISOString()), h("span", "now")),
    partial && h("p.hint", "Only the latest 50,000 entries are counted."),
  );
}

function asking({ rules }, range) {
  const link = (rule) => `#journal?${new URLSearchParams({ q: rule, outcome: "ask", range })}`;
  const items = rules.map(({ rule, asks }) => h("li", h("a", { href: link(rule) }, rule), h("b", asks.toLocaleString())));
  return h("section.card", h("h2", "Rules that ask most"), items.length ? h("ol.asking", items) : h("p.hint", "No rule has asked in this time."));
}

export async function journal(view, { item, search }) {
  if (item) return decision(view, item);
  const range = Object.hasOwn(RANGES, search.get("range")) ? search.get("range") : "day";
  const [, step, length] = RANGES[range];
  const first = (Math.floor(Date.now() / step) - length + 1) * step;
  const query = new URLSearchParams([...search].filter(([key]) => ["q", "agent", "tool", "outcome"].includes(key)));
  query.set("since", new Date(first).toISOString());
  const [summary, { records }] = await Promise.all([api(`summary?${query}&step=${step}ms`), api(`journal?${query}&limit=${PAGE}`)]);

  const [list, problem, older] = [h("ol.rows.card"), h("div"), h("button", "Show older")];
  function add(more) {
    list.append(...more.map((record) => row(record)));
    older.hidden = more.length < PAGE;
    const next = async () => add((await api(`journal?${query}&limit=${PAGE}&before=${more.at(-1).id}`)).records);
    older.onclick = () => attempt(older, problem, next);
  }
  add(records);
  const found = [h("div.pair", chart(summary, first, step, length), asking(summary, range)), list, problem, older];
  fill(view, h("h1", "Journal"), filters(search, range), records.length ? found : empty("No decision matches", "Try a longer time, or fewer filters."));
}

export function answers(own) {
  const line = ([name, value]) => [h("dt", name.replace("_", " ")), h("dd", h("meter", { value, "aria-label": name }), value.toFixed(2))];
  return own && h("dl.answers", Object.entries(own).map(line));
}

function labelling(record) {
  const problem = h("div");
  const buttons = OUTCOMES.map((label) => {
    const choose = async () => {
      await api(`journal/${record.id}/label`, { label });
      buttons.forEach((own, place) => (own.ariaPressed = OUTCOMES[place] === label));
      tell(`Labelled ${label}.`);
    };
    return h("button", { "aria-pressed": record.label === label, onclick: ({ currentTarget }) => attempt(currentTarget, problem, choose) }, label);
  });
  return h("section.card", h("h2", "What should have happened?"), h("p.hint", "Labels are what sayso calibrate and sayso sweep learn from."), h("div.choices", buttons), problem);
}

async function decision(view, id) {
  const record = await api(`journal/${id}`);
  const back = h("p.back", h("a", { href: "#journal" }, "Journal"), h("span.hint", ` / ${record.id}`));
  if (record.kind !== "call") return fill(view, back, empty("There is no call here", "It was erased, or is a decision of another kind."));
  const again = () => decision(view, id);
  const { versions, judge, events, approval } = record;
  const facts = [versions.served_as && `policy ${versions.served_as}`, judge && `judge ${judge.model}`, `${record.ms.toFixed(1)} ms`, `Sayso ${versions.sayso}`];
  const mayOverride = record.state === "overridable";
  const standing = !record.review && record.outcome !== "allow" && ["approved", "denied"].includes(record.state);
  fill(
    view,
    back,
    h(
      "article.card",
      call(record, "h1"),
      record.review && review(record.review),
      standing && h("p.review", `Another try of this call was ${record.state}.`),
      approval && h("p.review", h("a", { href: `#journal/${approval}` }, "The approval that it spent")),
      (record.state === "waiting" || mayOverride) && answering(record, again, mayOverride ? "Override the block" : "Approve"),
    ),
    h(
      "div.pair",
      h(
        "section.card",
        h("h2", "How it was decided"),
        answers(record.answers),
        events.map((own) => h("p", outcome(own.outcome), ` ${own.policy}: ${own.reason}`)),
        h("p.hint", facts.filter(Boolean).join(" · ")),
      ),
      labelling(record),
    ),
  );
}
