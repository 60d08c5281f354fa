// A policy as it was read, a call to try on it, and what a draft would have changed.

import { api } from "./api.js";
import { attempt, count, empty, failure, fill, form, h, labelled, outcome, quote, time } from "./dom.js";
import { answers, row } from "./journal.js";

const FORCES = {
  forbid: ["block", "forbid"],
  forbid_unless_approved: ["ask", "forbid unless approved"],
  ask: ["ask", "ask"],
  permit: ["allow", "permit"],
};

function rule({ force, act, except, only, literals }) {
  const [kind, words] = FORCES[force] ?? ["block", force];
  const parts = [["except", except], ["only", only], ["checked exactly", literals]].filter(([, texts]) => texts.length);
  return h("p.reading", h(`span.outcome.${kind}`, words), ` ${act}`, parts.map(([name, texts]) => h("span.hint", ` · ${name}: ${texts.join("; ")}`)));
}

/** One line of a file, with the sentences that start on it. */
function line(text, number, sentences) {
  const marked = [];
  for (const own of sentences) {
    // A sentence that runs on is marked as far as this line has it.
    const found = text.indexOf(own.text);
    const start = found < 0 ? Math.max(0, text.indexOf(own.text.split(" ")[0])) : found;
    const end = found < 0 ? text.length : start + own.text.length;
    const kind = own.rules.length ? (FORCES[own.rules[0].force]?.[0] ?? "block") : "none";
    marked.push(text.slice(0, start), h(`mark.${kind}`, kind === "none" ? { title: "Not read as a rule" } : {}, text.slice(start, end)));
    text = text.slice(end);
  }
  const notes = sentences.map((own) => [own.rules.map(rule), own.warnings.map((words) => h("p.warning", words))]);
  return h("div.line", h("span.number", number), h("div", h("p.source", marked, text), notes));
}

function reading({ files, sentences }) {
  return files.map(({ name, text }) => {
    const own = sentences.filter(({ file }) => file === name);
    const byLine = Map.groupBy(own, (sentence) => sentence.line);
    const total = (key) => own.reduce((sum, sentence) => sum + sentence[key].length, 0);
    const lines = text.trimEnd().split(/\r\n?|\n/).map((words, place) => line(words, place + 1, byLine.get(place + 1) ?? []));
    const counts = `${count(total("rules"), "rule")}, ${count(total("warnings"), "warning")}`;
    return h("section.card", h("div.heading", h("h2", name.split("/").pop()), h("span.hint", counts)), lines);
  });
}

function trial(name) {
  const text = h("textarea", { rows: 3, required: true, spellcheck: false, placeholder: 'git push --force\n{"tool": "send_email", "arguments": {…}}' });
  const [button, result] = [h("button.primary", "Try it"), h("div", { "aria-live": "polite" })];
  const judge = async () => {
    const body = text.value.trimStart().startsWith("{") ? text.value : { tool: "shell", arguments: { command: text.value } };
    const { verdict, effects } = await api(`policies/${name}/try`, body);
    const steps = effects.map((own) => h("li", own.does, own.doubt && ` (in doubt: ${own.doubt})`));
    return [h("p", outcome(verdict.outcome), ` ${verdict.reason}`), quote(verdict.rule), h("ul.effects", steps), answers(verdict.answers)];
  };
  const field = labelled("A shell command, or a call as JSON. It is not run or recorded.", text);
  return form("card", () => attempt(button, result, judge), h("h2", "Try a call"), field, button, result);
}

function draft(name, files) {
  const text = h("textarea", { rows: 12, required: true, value: files.map((own) => own.text).join("\n\n") });
  const [button, result] = [h("button.primary", "Preview"), h("div", { "aria-live": "polite" })];
  const preview = async () => {
    fill(result, h("p.hint", "Judging recent calls again…"));
    const own = await api(`policies/${name}/preview`, { markdown: text.value });
    const warnings = own.reading.sentences.flatMap((one) => one.warnings.map((words) => h("p.warning", `Line ${one.line}: ${words}`)));
    const rows = own.changes.map((change) => row(change.record, outcome(change.was), " → ", outcome(change.outcome)));
    const sum = own.replayed ? `${own.changes.length} of ${count(own.replayed, "recent call")} would have changed.` : "No call is on record under this policy yet.";
    return [h("p", h("b", sum), own.partial && " There was no time for the latest."), warnings, h("ol.rows.narrow", rows)];
  };
  const field = labelled("Nothing is saved: to change the policy, edit its file.", text);
  return form("card", () => attempt(button, result, preview), h("h2", "Preview a draft"), field, button, result);
}

export async function policy(view, { item: name = "default" }) {
  const [{ policies }, { policy, reading: own }] = await Promise.all([api("policies"), api(`policies/${name}`)]);
  const tab = (one) => h("a", { href: `#policy/${one.name}`, ariaCurrent: one.name === policy.name ? "page" : null }, one.name, one.error && " (broken)");
  const tabs = policies.length > 1 && h("nav.tabs", { "aria-label": "Policies" }, policies.map(tab));
  const broken = policy.error && failure(`${own ? "The latest edit is not in force" : "This policy is not in force"}: ${policy.error}`);
  fill(view, h("h1", "Policy"), tabs, broken);
  if (!own) return;
  const texts = own.files.length ? reading(own) : empty("There is no markdown", "This policy has only rules in code.");
  view.append(
    h("p.hint", `${own.sources.join(", ") || policy.name} · in force since `, time(policy.since)),
    ...own.notices.map((words) => h("p.warning", words)),
    h("div.pair.policy", h("div.cards", texts), h("div.cards", trial(name), own.files.length > 0 && draft(name, own.files))),
  );
}
