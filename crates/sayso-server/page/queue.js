// The calls that wait. New ones join at the end, so that nothing moves under a person's finger.

import { api } from "./api.js";
import { answering, call, review } from "./call.js";
import { count, empty, failure, fill, h } from "./dom.js";

const PAUSE = 1000;

/** Keeps the count in the header true, and gives each look at the queue to `live.take`. */
export function follow(signal, agent) {
  const live = { take() {} };
  const badge = document.getElementById("count");
  (async () => {
    while (!signal.aborted) {
      const look = await api(agent ? `approvals?${new URLSearchParams({ agent })}` : "approvals").catch((error) => ({ error }));
      if (signal.aborted) return;
      if (!look.error) {
        fill(badge, look.total).hidden = !look.total;
        document.title = look.total ? `(${look.total}) Sayso` : "Sayso";
      }
      await live.take(look);
      await new Promise((wake) => setTimeout(wake, PAUSE));
    }
  })();
  return live;
}

export function queue(view, { item, search, live }) {
  // A link from an announcement leads to one call, which may have been answered by now.
  if (item) return location.replace(`#journal/${item}`);
  const [problem, list, end] = [h("div"), h("div.cards"), h("div", h("p.hint", "Loading…"))];
  const [cards, title] = [new Map(), h("h1", { tabIndex: -1 }, "Queue")];
  const [chosen, tabs] = [search.get("agent"), h("nav.tabs", { "aria-label": "Agents", hidden: true })];
  fill(view, title, tabs, problem, list, end);

  // One busy agent must not hide the others' calls.
  function offer(agents) {
    const tab = (agent, words) => h("a", { href: `#queue?${new URLSearchParams(agent && { agent })}`, ariaCurrent: (chosen ?? "") === agent ? "page" : null }, words);
    if (!tabs.contains(document.activeElement)) fill(tabs, tab("", "All"), Object.entries(agents).map(([agent, number]) => tab(agent, `${agent} (${number})`)));
    tabs.hidden = false;
  }

  // A card keeps its height when it is answered, and goes only when the pointer is elsewhere.
  async function settle(id, card) {
    if (card.classList.contains("settled")) return;
    const hadFocus = card.contains(document.activeElement);
    card.style.minHeight = `${card.offsetHeight}px`;
    card.classList.add("settled");
    const record = await api(`journal/${id}`).catch(() => ({}));
    fill(card.querySelector(".answer"), record.review ? review(record.review) : h("p.review", "It no longer waits."));
    if (hadFocus) (card.nextElementSibling ?? title).focus({ preventScroll: true });
    card.settledAt = Date.now();
  }

  live.take = async ({ approvals, total, agents, error }) => {
    try {
      if (error) throw error;
      if (chosen || total > approvals.length || !tabs.hidden) offer(agents);
      const waiting = new Set(approvals.map(({ id }) => id));
      for (const [id, card] of cards) {
        if (waiting.has(id)) continue;
        await settle(id, card);
        const isAimedAt = cards.size > 1 && matchMedia("(hover)").matches && list.matches(":hover");
        if (Date.now() - card.settledAt > 2 * PAUSE && !isAimedAt) card.remove(), cards.delete(id);
      }
      for (const id of [...waiting].filter((own) => !cards.has(own))) {
        const record = await api(`journal/${id}`);
        const card = h("article.card", { tabIndex: -1 }, call(record), answering(record, () => settle(id, card)));
        cards.set(id, list.appendChild(card));
      }
      const behind = (chosen ? (agents[chosen] ?? 0) : total) - approvals.length;
      const more = behind > 0 && h("p.hint", `${count(behind, "more call")} behind these.`);
      fill(end, cards.size ? more : empty("Nothing waits for you", "A call that needs a person appears here by itself."));
      fill(problem);
    } catch (error) {
      if (!problem.firstChild) fill(problem, failure(`${error.message} This may be out of date; trying again.`));
    }
  };
}
