// A call as a person needs it, and their answer to it. Nothing is cut, as they answer for all of it.

import { api } from "./api.js";
import { attempt, count, h, outcome, quote, tell, time } from "./dom.js";

/** Where the server takes a call to run that does not say. */
const NOWHERE = "/project";
const MASK = "MASKED_SECRET";
const CHANGES = [
  [/^old(_?(string|str|text))?$/i, ".removed"],
  [/^new(_?(string|str|text))?$/i, ".added"],
];

function block(text, kind = "") {
  const lines = text.split("\n").length;
  // What lies below the fold must not go unnoticed.
  const size = (lines > 8 || text.length > 400) && h("p.hint", `${count(lines, "line")}, ${count(text.length, "character")}`);
  return [h(`pre${kind}`, size ? { tabIndex: 0 } : {}, text), size];
}

function fields(entries) {
  const row = ([key, value]) => {
    const kind = CHANGES.find(([names]) => names.test(key))?.[1];
    return [h("dt", key), h("dd", block(typeof value === "string" ? value : JSON.stringify(value, null, 2), kind))];
  };
  return entries.length > 0 && h("dl.fields", entries.map(row));
}

export function call(record, title = "h2") {
  const { agent, cwd, session, metadata } = record.call.context;
  const known = [["policy", record.versions.served_as], ["in", cwd !== NOWHERE && cwd], ["session", session], ["metadata", metadata && JSON.stringify(metadata)]];
  const context = known.filter(([, value]) => value).map(([name, value], place) => [place > 0 && " · ", `${name} `, h("bdi", value)]);
  const masked = JSON.stringify([record.call.arguments, record.scripts]).split(MASK).length - 1;
  const scripts = Object.entries(record.scripts).map(([path, text]) => [`It runs ${path}`, text]);
  return [
    h("div.heading", outcome(record.outcome), h(title, h("bdi", record.tool)), h("span.hint", agent && `${agent} · `, time(record.time))),
    quote(record.rule),
    h("p.reason", record.reason),
    fields([...Object.entries(record.call.arguments), ...scripts]),
    record.effects.length > 0 && h("ul.effects", { "aria-label": "What it would do" }, record.effects.map((own) => h("li", own))),
    masked > 0 && h("p.warning", `${MASK} stands for ${count(masked, "value")} that looked secret, and cannot be shown.`),
    h("p.hint", context),
    Boolean(session || metadata) && h("p.hint", "An approval covers this call in any session, and with any metadata."),
    record.watched && h("p.hint", "It was only watched, and so was not stopped."),
  ];
}

export function review({ approved, by, note, time: when }) {
  return h("p.review", `${approved ? "Approved" : "Denied"} by ${by}, `, time(when), note && `: ${note}`);
}

/** The note and the buttons. `done` is called once the answer stands. */
export function answering(record, done, approving = "Approve") {
  const note = h("input", { placeholder: "Note for the agent (optional)", maxLength: 2000, "aria-label": "Note" });
  const problem = h("div");
  const button = (name, words, decision) => {
    const answer = async () => {
      await api(`approvals/${record.id}`, { decision, note: note.value });
      tell(decision === "approve" ? "Approved: it may run once." : "Denied.");
      await done();
    };
    return h(name, { onclick: ({ currentTarget }) => attempt(currentTarget, problem, answer) }, words);
  };
  return [h("div.answer", note, button("button.danger", "Deny", "deny"), button("button.primary", approving, "approve")), problem];
}
