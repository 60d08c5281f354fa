// The calls that wait. New ones join at the end, so that nothing moves under a person's finger.

import { api } from "./api.js";
import { answering, call, review } from "./call.js";
import { count, empty, failure, fill, h } from "./dom.js";

const PAUSE = 1000;

/** Keeps the count in the header true, and gives each look at the queue to `live.take`. */
export function follow(signal) {
  const live = { take() {} };
  const badge = document.getElementById("count");
  (async () => {
    while (!signal.aborted) {
      const look = await api("approvals").catch((error) => ({ error }));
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

export function queue(view, { item, live }) {
  // A link from an announcement leads to one call, which may have been answered by now.
  if (item) return location.replace(`#journal/${item}`);
  const [problem, list, end] = [h("div"), h("div.cards"), h("div", h("p.hint", "Loading…"))];
  const [cards, title] = [new Map(), h("h1", { tabIndex: -1 }, "Queue")];
  fill(view, title, problem, list, end);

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

  live.take = async ({ approvals, total, error }) => {
    try {
      if (error) throw error;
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
      const more = total > approvals.length && h("p.hint", `${count(total - approvals.length, "more call")} behind these.`);
      fill(end, cards.size ? more : empty("Nothing waits for you", "A call that needs a person appears here by itself."));
      fill(problem);
    } catch (error) {
      if (!problem.firstChild) fill(problem, failure(`${error.message} This may be out of date; trying again.`));
    }
  };
}
