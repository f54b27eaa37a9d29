const words = new Intl.Collator(undefined, { numeric: true });

for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => {
    const head = button.parentElement, body = head.closest("table").tBodies[0];
    const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of head.parentElement.cells) other.removeAttribute("aria-sort");
    head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const compare = head.classList.contains("n") ? (a, b) => a - b : words.compare;
    const rows = Array.from(body.rows, row => [row.cells[head.cellIndex].textContent, row]);
    // Blanks go last, whichever way the rest go.
    rows.sort(([a], [b]) => (a === "") - (b === "") || sign * compare(a, b));
    body.replaceChildren();
    for (const [, row] of rows) body.append(row);
  });
}
