// @ts-check
// Sorts a table by the column whose heading is pressed.
"use strict";

/** @type {Record<string, number>} */
const SUFFIXES = { m: 1e-3, Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30, Ti: 2 ** 40 };

/**
 * The first figure of a cell such as `512Mi → 96Mi`. A cell without one sorts below all that have one.
 * @param {string} text
 */
function amount(text) {
  const [, digits, suffix] = text.match(/^(-?[\d.]+)(m|[KMGT]i)?(?: |$)/) ?? [];
  return digits ? Number(digits) * (SUFFIXES[suffix] ?? 1) : -Number.MAX_SAFE_INTEGER;
}

/** @param {HTMLTableCellElement} heading */
function sortBy(heading) {
  const table = /** @type {HTMLTableElement} */ (heading.closest("table"));
  /** @param {HTMLTableRowElement} row */
  const text = (row) => row.cells[heading.cellIndex].textContent ?? "";
  const rows = [...table.tBodies[0].rows];
  // Figures begin with the highest, and names with the first.
  const falls = heading.ariaSort ? heading.ariaSort === "ascending" : rows.some((row) => amount(text(row)) > -Number.MAX_SAFE_INTEGER);
  const names = new Intl.Collator("en", { numeric: true });
  rows.sort((a, b) => (falls ? -1 : 1) * (amount(text(a)) - amount(text(b)) || names.compare(text(a), text(b))));
  table.tBodies[0].append(...rows);
  for (const other of table.querySelectorAll("th")) other.ariaSort = null;
  heading.ariaSort = falls ? "descending" : "ascending";
}

for (const heading of /** @type {NodeListOf<HTMLTableCellElement>} */ (document.querySelectorAll(".sorts th"))) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: heading.textContent });
  button.addEventListener("click", () => sortBy(heading));
  heading.replaceChildren(button);
}
