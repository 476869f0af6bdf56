// Shortcuts. An element names its key with data-key. It gets the focus, and is also pressed only if it
// has data-press, which nothing that decides does: a stray letter cannot approve a write.

const PREFERENCE = "writgate-shortcuts";
const root = document.documentElement;
root.classList.toggle("with-keys", localStorage.getItem(PREFERENCE) !== "off");

const choice = document.querySelector("#shortcuts");
if (choice instanceof HTMLInputElement) {
  choice.checked = root.classList.contains("with-keys");
  choice.addEventListener("change", () => {
    localStorage.setItem(PREFERENCE, root.classList.toggle("with-keys", choice.checked) ? "on" : "off");
  });
}

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (!(target instanceof HTMLElement) || !root.classList.contains("with-keys")) {
    return;
  }
  // A held Enter must not run on from one page's button to the next page's.
  if (key === "Enter" && event.repeat && !(target instanceof HTMLTextAreaElement)) {
    event.preventDefault();
  } else if (target.matches("textarea, select, input:not([type=checkbox], [type=radio])")) {
    whileTyping(event, target);
  } else if (!event.ctrlKey && !event.metaKey && !event.altKey && /^[a-z]$/.test(key)) {
    const row = target.closest("[data-row]");
    const isTaken = key === "j" || key === "k" ? move(row, key === "j" ? 1 : -1) : reach(row, key);
    if (isTaken) {
      event.preventDefault();
    }
  }
});

/**
 * @param {KeyboardEvent} event
 * @param {HTMLElement} field
 * @returns {void}
 */
function whileTyping(event, field) {
  if (event.key === "Escape") {
    const row = field.closest("[data-row]");
    row instanceof HTMLElement ? row.focus() : field.blur();
  } else if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && field.dataset.key) {
    field.closest("form")?.requestSubmit();
  }
}

/**
 * @param {Element | null} from
 * @param {number} step
 * @returns {boolean}
 */
function move(from, step) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const row = rows[from ? rows.indexOf(from) + step : 0];
  const stop = row?.hasAttribute("tabindex") ? row : row?.querySelector("a");
  if (stop instanceof HTMLElement) {
    stop.focus();
  }
  return Boolean(stop);
}

/**
 * @param {Element | null} row
 * @param {string} key
 * @returns {boolean}
 */
function reach(row, key) {
  const named = `[data-key=${key}]`;
  const element = row?.querySelector(named) ?? document.querySelector(`${named}:not([data-row] *)`);
  if (!(element instanceof HTMLElement)) {
    return false;
  }
  element.closest("details")?.setAttribute("open", "");
  if (element.hasAttribute("data-press")) {
    element.click();
  } else {
    element.focus();
  }
  return true;
}
