// Numbers the editor's lines, marks those with faults, and takes the cursor to a fault.

const box = document.querySelector(".editor textarea");
const gutter = document.querySelector(".editor pre");

if (box instanceof HTMLTextAreaElement && gutter) {
  const links = [...document.querySelectorAll("a[data-line]")].filter((link) => link instanceof HTMLElement);
  number(box, gutter, new Set(links.map((link) => Number(link.dataset.line))));
  box.addEventListener("input", () => {
    number(box, gutter, new Set());
    // The difference on the page is no longer this file's.
    document.querySelector("#changes")?.remove();
  });
  box.addEventListener("scroll", () => gutter.scrollTo({ top: box.scrollTop }));
  for (const link of links) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      goTo(box, Number(link.dataset.line), Number(link.dataset.column));
    });
  }
}

/**
 * @param {HTMLTextAreaElement} box
 * @param {Element} gutter
 * @param {Set<number>} faulty
 * @returns {void}
 */
function number(box, gutter, faulty) {
  const lines = box.value.split("\n").map((_, at) => (faulty.has(at + 1) ? `<b>${at + 1}</b>` : `${at + 1}\n`));
  gutter.innerHTML = `${lines.join("")}\n\n`;
}

/**
 * @param {HTMLTextAreaElement} box
 * @param {number} line
 * @param {number} column
 * @returns {void}
 */
function goTo(box, line, column) {
  const lines = box.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  box.focus();
  box.setSelectionRange(start + column - 1, start + (lines[line - 1]?.length ?? 0));
  box.scrollTop = ((line - 4) * box.scrollHeight) / lines.length;
}
