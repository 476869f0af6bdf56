// Every page works without script. It saves clicks, and keeps pages current.

import "./editor.js";
import "./keyboard.js";
import "./live.js";

document.documentElement.classList.add("with-script");

const renewal = document.querySelector("form[data-submit-at-once]");
if (renewal instanceof HTMLFormElement) {
  renewal.submit();
}

// On a phone, the navigation is one row that scrolls.
const tab = document.querySelector("#pages [aria-current]");
if (tab instanceof HTMLElement) {
  tab.parentElement?.scrollTo({ left: tab.offsetLeft - 60 });
}

document.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement && target.id === "pick-all") {
    const boxes = [...(target.form?.querySelectorAll("input") ?? [])].filter((input) => input.type === "checkbox");
    const picks = boxes.some((box) => !box.checked);
    for (const box of boxes) {
      box.checked = picks;
    }
  }
});

// A second click would send the form again, under a confirmation that the first has used.
/** @type {Set<EventTarget | null>} */
const justSent = new Set();
document.addEventListener("submit", (event) => {
  if (justSent.has(event.target)) {
    event.preventDefault();
  }
  justSent.add(event.target);
  setTimeout(() => justSent.clear(), 5000);
});
window.addEventListener("pageshow", () => justSent.clear());
