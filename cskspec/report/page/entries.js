// The table of entries. Every row is searched, but only a page of them is drawn, so thousands stay quick.
// Users' text only ever becomes text nodes.
"use strict";

const PAGE = 50;
const byId = (id) => document.getElementById(id);
const entries = JSON.parse(byId("data").textContent);
const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
let matches = [];

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function labelled(label, className, ...children) {
  const cell = element("td", className, ...children);
  cell.dataset.label = label;
  return cell;
}

function piece(entry, [text, role]) {
  if (!role) return text;
  const node = element("span", `role ${role}`, text);
  node.classList.toggle("found", entry.found);
  node.classList.toggle("edited", entry.token === role);
  node.title = role;
  return node;
}

function entryCell(entry) {
  const notes = [...(entry.token === "last" ? ["edited at the last token"] : []), ...entry.notes];
  const source = element("span", "place", entry.source);
  const about = element("small", "", element("b", "", entry.section), " ", source, ...notes.map((note) => ` · ${note}`));
  const cell = element("td", "subject-cell", ...entry.pieces.map((part) => piece(entry, part)), about);
  if (entry.variants.length) {
    const summary = element("summary", "", `${entry.variants.length} variant${entry.variants.length > 1 ? "s" : ""}`);
    const list = element("ul", "", ...entry.variants.map((variant) => element("li", "", variant)));
    cell.append(element("details", "", summary, list));
  }
  return cell;
}

function answerCell(label, { text, right }) {
  const mark = element("span", right ? "right" : "wrong", right ? "✓" : "✕");
  mark.role = "img";
  mark.ariaLabel = right ? "right" : "wrong";
  return labelled(label, "", element("div", "answer", mark, element("span", "", text)));
}

function row(entry) {
  const badge = element("span", "badge", entry.outcome);
  badge.dataset.outcome = entry.outcome;
  return element(
    "tr",
    "",
    entryCell(entry),
    labelled("Wanted", "", entry.wanted),
    answerCell("Before", entry.before),
    answerCell("After", entry.after),
    labelled("Margin", "number", entry.after.margin, element("small", "", `was ${entry.before.margin}`)),
    element("td", "outcome-cell", badge),
  );
}

function searchable(entry) {
  const text = entry.pieces.map(([words]) => words).join("");
  const answers = [entry.wanted, entry.before.text, entry.after.text];
  return (entry.searchable ??= folded([text, entry.source, ...answers, ...entry.variants, ...entry.notes].join("\n")));
}

function drawPage() {
  const rows = byId("rows");
  rows.append(...matches.slice(rows.children.length, rows.children.length + PAGE).map(row));
  byId("more").hidden = rows.children.length === matches.length;
  rows.parentElement.hidden = !matches.length;
}

function filter() {
  const words = folded(byId("search").value).split(/\s+/).filter(Boolean);
  const chosen = ["section", "outcome"].map((field) => [field, byId(field).value]).filter(([, value]) => value);
  matches = entries.filter(
    (entry) =>
      chosen.every(([field, value]) => entry[field] === value) && words.every((word) => searchable(entry).includes(word)),
  );
  if (byId("order").value) matches.sort((a, b) => margin(a) - margin(b));
  const [some, all] = [matches, entries].map((list) => list.length.toLocaleString("en"));
  byId("count").textContent = `${some === all ? all : `${some} of ${all}`} ${all === "1" ? "entry" : "entries"}`;
  byId("rows").replaceChildren();
  drawPage();
}

function margin(entry) {
  return Number(entry.after.margin.replace("inf", "Infinity"));
}

for (const field of ["section", "outcome"]) {
  const counts = new Map();
  for (const entry of entries) counts.set(entry[field], (counts.get(entry[field]) ?? 0) + 1);
  for (const [value, count] of counts) byId(field).add(new Option(`${value} (${count.toLocaleString("en")})`, value));
}
for (const control of ["search", "section", "outcome", "order"]) byId(control).addEventListener("input", filter);
byId("more").addEventListener("click", drawPage);
filter();
