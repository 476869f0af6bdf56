// Keeps a list current without moving the focus or losing what is picked, and follows an operation
// that is still under way.

const list = document.querySelector("#live[data-every]");
if (list instanceof HTMLElement) {
  void keepCurrent(list, Number(list.dataset.every) * 1000);
}

const moving = document.querySelector("[data-reload-after]");
if (moving instanceof HTMLElement) {
  const timer = setInterval(() => isWatched() && location.reload(), Number(moving.dataset.reloadAfter) * 1000);
  // A reload would lose what someone has begun to fill in.
  moving.addEventListener("input", () => clearInterval(timer));
}

/** @returns {boolean} */
function isWatched() {
  return !document.hidden && !String(document.getSelection());
}

/**
 * @param {HTMLElement} list
 * @param {number} pause
 * @returns {Promise<void>}
 */
async function keepCurrent(list, pause) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    const answer = isWatched() ? await fetch(location.href).catch(() => null) : null;
    if (answer?.redirected) {
      location.reload();
    } else if (answer?.ok) {
      const page = new DOMParser().parseFromString(await answer.text().catch(() => ""), "text/html");
      replace(list, page.querySelector("#live"));
      replace(document.querySelector("#pages"), page.querySelector("#pages"));
    }
  }
}

/**
 * @param {Element | null} shown
 * @param {Element | null} fresh
 * @returns {void}
 */
function replace(shown, fresh) {
  // A button that is replaced between press and release loses its click.
  if (!shown || !fresh || shown.innerHTML === fresh.innerHTML || shown.matches(":active")) {
    return;
  }
  const focused = shown.contains(document.activeElement) ? document.activeElement : null;
  if (focused && !focused.id) {
    return;
  }
  const picked = new Set([...shown.querySelectorAll(":checked")].map((box) => box.id));
  shown.replaceChildren(...fresh.childNodes);
  for (const box of shown.querySelectorAll("input")) {
    box.checked = picked.has(box.id);
  }
  if (focused) {
    document.getElementById(focused.id)?.focus({ preventScroll: true });
  }
}
