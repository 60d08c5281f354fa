// Signs in, and shows the section that the address names.

import { api, keep, signOut, token } from "./api.js";
import { attempt, failure, fill, form, h, labelled } from "./dom.js";
import { journal } from "./journal.js";
import { policy } from "./policy.js";
import { follow, queue } from "./queue.js";

const SECTIONS = { queue, journal, policy };
const [main, nav, account] = ["main", "nav", "#account"].map((name) => document.querySelector(name));
let me;
let showing = new AbortController();

function signIn() {
  const secret = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const lasts = h("input", { type: "checkbox" });
  const [button, problem] = [h("button.primary", "Sign in"), h("div")];
  const submit = () =>
    attempt(button, problem, async () => {
      const own = secret.value.trim();
      if (!/^[\w-]+$/.test(own)) throw new Error("That is not a token: one starts with sayso_.");
      if ((await api("me", undefined, own)).role !== "approver") throw new Error("That is an agent's token, and only an approver's opens this page.");
      keep(own, lasts.checked);
      await show();
    });
  const hint = h("p.hint", "Make one on the server: ", h("code", "sayso token create --role approver"));
  const stay = h("label.check", lasts, "Stay signed in on this device");
  fill(main, form("card.signin", submit, h("h1", "Sign in"), labelled("Approver's token", secret), stay, problem, button, hint));
  secret.focus();
}

async function show(event) {
  showing.abort();
  const { signal } = (showing = new AbortController());
  nav.hidden = account.hidden = !token();
  if (!token()) return (me = undefined), (document.title = "Sayso"), signIn();

  const [place, search] = location.hash.slice(1).split("?");
  const [named, item] = place.split("/");
  const section = Object.hasOwn(SECTIONS, named) ? named : "queue";
  for (const link of nav.children) link.ariaCurrent = link.hash === `#${section}` ? "page" : null;
  const view = h("div", h("p.hint", "Loading…"));
  fill(main, view);
  if (event) main.focus({ preventScroll: true });
  try {
    me ??= await api("me");
    fill(document.getElementById("name"), me.name);
    const query = new URLSearchParams(search);
    const live = follow(signal, section === "queue" && query.get("agent"));
    await SECTIONS[section](view, { item: item?.replace(/[^\w.@-]|^\.+/g, ""), search: query, live });
  } catch (error) {
    fill(view, failure(error), h("button", { onclick: show }, "Try again"));
  }
}

addEventListener("hashchange", show);
addEventListener("signedout", show);
document.getElementById("leave").onclick = signOut;
show();
