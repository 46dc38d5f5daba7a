// The button that bookmarks a question, and the table of bookmarks.
import { byId, el, empty, fill, said, svg, table } from "./dom.js";
import { follow } from "./follow.js";
import { call } from "./server.js";
import { mark, openQuestion, state, unmark, watch } from "./state.js";

export function bookmarkButton(id, index, edited = null) {
  const onclick = () => (state.marks.has(id) ? unmark([id]) : mark([index], edited));
  const icon = svg(
    "svg",
    { viewBox: "0 0 12 14", "aria-hidden": true },
    svg("path", { d: "M1.5 1h9v12L6 9.5 1.5 13z" }),
  );
  return el(
    "button.bookmark",
    { key: id, ariaLabel: "Bookmark", title: "Bookmark", ariaPressed: state.marks.has(id), onclick },
    icon,
  );
}

watch(["marks"], () => {
  for (const button of document.querySelectorAll("button.bookmark"))
    button.ariaPressed = state.marks.has(button.dataset.key);
});

export const questionLink = (text, index, edited) =>
  el("button.link", { onclick: () => openQuestion(index, edited) }, text);

function cells({ id, index, edited, text, choices, answer, relation, base, patched }) {
  const notes = [base.right ? "keep" : "fix", edited && "edited", relation].filter(Boolean).join(" · ");
  const remove = el("button.quiet", { key: id, ariaLabel: "Remove this bookmark", onclick: () => unmark([id]) }, "×");
  return [
    [questionLink(text, index, edited ? { text, choices, answer } : null), el("small", notes)],
    answer,
    said(base),
    ...(patched ? [said(patched)] : []),
    remove,
  ];
}

follow(byId("bookmarks"), {
  on: ["marks", "patch"],
  tab: "edit",
  ask: () => call("bookmarks"),
  draw(bookmarks) {
    const headings = ["Question", "Right answer", "Base", ...(bookmarks[0]?.patched ? ["Patched"] : []), ""];
    const advice = "Bookmark mistakes under Explore to have them fixed, and right answers to have them kept.";
    fill(
      byId("bookmark-table"),
      bookmarks.length ? table(headings, bookmarks.map(cells)) : empty("No bookmarks yet", advice),
    );
    const onclick = () => confirm("Remove all the bookmarks?") && unmark(bookmarks.map(({ id }) => id));
    fill(byId("bookmark-controls"), bookmarks.length > 0 && el("button.quiet", { onclick }, "Remove all"));
  },
});
