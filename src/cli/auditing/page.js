"use strict";
// Only one page of rows is in the DOM at a time, so the page stays fast however many findings there are.
const ON_SCREEN = 100;
const IN_PRINT = 2000;

const element = (id) => document.getElementById(id);
const all = JSON.parse(element("findings").textContent);
const searched = new Map(all.map((row) => [row, row.join("\n").toLowerCase()]));
const lists = [...document.querySelectorAll("select")];
const headers = [...document.querySelectorAll("#table th")];
const collator = new Intl.Collator("en", { numeric: true });
let chosen = all;
let start = 0;

function draw(from, count) {
  const rows = chosen.slice(from, from + count).map((cells) => {
    const row = document.createElement("tr");
    for (const text of cells) row.insertCell().textContent = text;
    return row;
  });
  element("table").tBodies[0].replaceChildren(...rows);
  const filtered = chosen.length < all.length ? `, filtered from ${all.length}` : "";
  const range = rows.length ? `${from + 1} to ${from + rows.length}` : "0";
  element("count").textContent = `${range} of ${chosen.length}${filtered}`;
  element("previous").disabled = from === 0;
  element("next").disabled = from + count >= chosen.length;
}

function turnTo(row) {
  start = row;
  draw(start, ON_SCREEN);
}

function filter() {
  const words = element("search").value.toLowerCase().split(/\s+/);
  const set = lists.filter((list) => list.value !== "");
  const fits = (row) =>
    set.every((list) => row[list.dataset.column] === list.value) &&
    words.every((word) => searched.get(row).includes(word));
  chosen = all.filter(fits);
  turnTo(0);
}

function sortBy(column) {
  const descending = headers[column].ariaSort === "ascending";
  for (const header of headers) header.ariaSort = null;
  headers[column].ariaSort = descending ? "descending" : "ascending";
  all.sort((one, other) => collator.compare(one[column], other[column]) * (descending ? -1 : 1));
  filter();
}

for (const list of lists) {
  const values = [...new Set(all.map((row) => row[list.dataset.column]))].filter(Boolean).sort(collator.compare);
  for (const value of values) list.add(new Option(value, value));
  list.addEventListener("change", filter);
}
headers.forEach((header, column) => header.addEventListener("click", () => sortBy(column)));
element("search").addEventListener("input", filter);
element("previous").addEventListener("click", () => turnTo(start - ON_SCREEN));
element("next").addEventListener("click", () => turnTo(start + ON_SCREEN));
addEventListener("beforeprint", () => {
  for (const folded of document.querySelectorAll("details")) folded.open = true;
  draw(0, IN_PRINT);
});
addEventListener("afterprint", () => turnTo(start));
filter();
