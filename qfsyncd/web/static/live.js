// Keeps an open page true. Everything else works without this file.
"use strict";

const SECONDS = 3;
const byId = (id) => document.getElementById(id);
let leaving = false;

// A notice is for one showing, not for a reload or a bookmark.
const address = new URL(location.href);
if (address.searchParams.has("told")) {
  address.searchParams.delete("told");
  history.replaceState(null, "", address);
  const back = document.querySelector("input[name=back]");
  back.value = back.value.split("?")[0];
}

// A transfer can take a while: show that the click counted, and ignore a second one.
addEventListener("submit", (event) => {
  if (leaving) return event.preventDefault();
  leaving = true;
  event.submitter?.setAttribute("aria-busy", "true");
});
addEventListener("pageshow", (event) => event.persisted && location.reload());

async function redraw(view) {
  const answer = await fetch(address);
  const fresh = new DOMParser().parseFromString(await answer.text(), "text/html").getElementById("view");
  const focused = view.contains(document.activeElement) ? document.activeElement : null;
  if (leaving || !fresh || focused?.matches("input, select")) return;
  view.replaceWith(fresh);
  if (focused) {
    const same = (other) => other.id === focused.id && other.href === focused.href;
    [...fresh.querySelectorAll("a, button")].find(same)?.focus({ preventScroll: true });
  }
}

async function check() {
  const view = byId("view");
  if (!view.dataset.source) return;
  if (!document.hidden && !leaving) {
    try {
      const answer = await fetch(view.dataset.source);
      byId("stopped").hidden = answer.status !== 403;
      const moved = answer.status !== 403 && (!answer.ok || (await answer.json()).pulse !== view.dataset.pulse);
      if (!("follows" in view.dataset)) byId("moved").hidden = !moved || leaving;
      else if (moved) await redraw(view);
    } catch {
      byId("stopped").hidden = leaving;
    }
  }
  setTimeout(check, SECONDS * 1000);
}
setTimeout(check, SECONDS * 1000);
