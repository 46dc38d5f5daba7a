// The open question: its words by their weight, each choice's score, and the paths that lead to it.
import { bookmarkButton } from "./bookmarks.js";
import { byId, el, empty, fill, meter, percent, said, signed, tick, tone } from "./dom.js";
import { follow } from "./follow.js";
import { rewordingForm } from "./rewording.js";
import { call } from "./server.js";
import { about, state, update } from "./state.js";
import { withTip } from "./tooltip.js";

const card = byId("question");
let shown = null;
let formFor = null; // `state.edited`, as it was when the form was opened
let isExplaining = false;

const opening = () => ({ model: state.model, index: state.open, edited: state.edited, search: state.search });
const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** Such as `milk —AtLocation→ fridge`, with each arrow the way round that the knowledge base has it. */
function routeLine([start, , steps]) {
  let here = start;
  const hops = steps.map(([head, relation, tail]) => {
    const isForward = head === here;
    here = isForward ? tail : head;
    return [el("span.hop", isForward ? ` ${relation} → ` : ` ← ${relation} `), el("b", here)];
  });
  return el("p.route", el("b", start), hops);
}

function routeList(title, routes) {
  if (!about.knowledge) return null;
  return [el("h3", title), routes.length ? routes.map(routeLine) : el("p.note", "None within two hops.")];
}

/** The text, cut wherever a word, the question concept or a match begins or ends. Spans count code points. */
function stem({ text, grounding, explanation, matches, answer, choices }, choice = answer.choice) {
  const characters = [...text];
  const words = explanation?.words ?? [];
  const spans = [...words.map(({ span }) => span), ...matches, grounding.span ?? []];
  const cuts = [...new Set([0, characters.length, ...spans.flat()])].sort((one, other) => one - other);
  const largest = Math.max(...words.flatMap(({ values }) => values.map(Math.abs)), 1e-9);
  return cuts.slice(0, -1).map((start, at) => {
    const holds = (span) => Boolean(span) && span[0] <= start && start < span[1];
    const word = words.find(({ span }) => holds(span));
    const node = el("span", characters.slice(start, cuts[at + 1]).join(""));
    node.classList.toggle("concept", holds(grounding.span));
    node.classList.toggle("match", matches.some(holds));
    if (!word) return node;
    const value = word.values[choice];
    node.classList.add("word", value < 0 ? "against" : "for");
    node.classList.toggle("important", word.important);
    node.style.setProperty("--weight", Math.abs(value) / largest);
    return withTip(node, () => [
      el("p", el("b", signed(value)), ` in log-odds for “${choices[choice]}”`, word.important && ": a model concept"),
      holds(grounding.span) && routeList(`Paths to “${grounding.concept}”`, grounding.context_routes),
    ]);
  });
}

function choiceRow(question, choice, place, text) {
  const { answer, answers, grounding, kind } = question;
  const [isChosen, isRight] = [place === answer.choice, answers.includes(choice)];
  const node = el(
    `li.${isChosen || isRight ? tone(isRight) : ""}.${isChosen ? "chosen" : ""}`,
    { key: `choice ${place}`, tabIndex: 0 },
    isChosen || isRight ? tick(isRight) : el("span"),
    el("span.text", choice, isChosen && el("span.badge", "model")),
    meter(answer.probabilities[place], ""),
    el("span.figure", percent(answer.probabilities[place])),
  );
  // While the pointer is on a choice, the words show their weight for that one.
  node.addEventListener("pointerenter", () => fill(text, stem(question, place)));
  node.addEventListener("pointerleave", () => fill(text, stem(question)));
  const [end, routes] =
    kind === "question" ? [choice, grounding.choice_routes[place]] : [grounding.target, grounding.routes];
  return about.knowledge && end ? withTip(node, () => routeList(`Paths to “${end}”`, routes), ".choices") : node;
}

function comparison({ unedited, other_model }) {
  if (unedited) return el("span.comparison", "Unedited", said(unedited));
  return other_model && el("span.comparison", state.model === "base" ? "Patched" : "Base", said(other_model));
}

function draw(question) {
  shown = question;
  if (!question)
    return fill(card, state.selection && empty("No question passes these filters", "Lift one of them, above."));
  const { grounding, choices, explanation, id, index } = question;
  const text = el("p.stem", stem(question));
  const edit = () => {
    formFor = state.edited;
    fill(
      card,
      rewordingForm(question, () => draw(shown)),
    );
    card.querySelector("textarea").focus();
  };
  fill(
    card,
    el(
      "header",
      el(state.edited ? "span.badge.edited" : "span.figure", state.edited ? "edited" : `#${index + 1}`),
      el(
        "span.clipped",
        grounding.concept,
        grounding.inferred && " (inferred)",
        grounding.relation && ` · ${grounding.relation}`,
      ),
      state.edited && el("button.quiet", { key: "revert", onclick: () => update({ edited: null }) }, "Revert"),
      el("button", { key: "edit", onclick: edit }, "Edit and run"),
      bookmarkButton(id, index, state.edited),
    ),
    text,
    el(
      "ul.choices",
      choices.map((choice, place) => choiceRow(question, choice, place, text)),
    ),
    el(
      "footer",
      explanation
        ? el(
            "span.legend",
            el("span.word.for.important", "model concept"),
            el("span.word.against", "against"),
            el("span.concept", "question concept"),
          )
        : el("span.working", "Weighing the words"),
      comparison(question),
    ),
  );
  if (!explanation) explain();
}

/** What the user is typing outlasts news of the same question, such as a compile's end. */
function refresh(question) {
  if (card.querySelector("form") && question?.index === shown.index && state.edited === formFor) shown = question;
  else draw(question);
}

/** One request at a time, so that leafing through questions leaves no queue of them behind. */
async function explain() {
  if (isExplaining) return;
  isExplaining = true;
  const asked = opening();
  const question = await call("instance", { ...asked, explain: true }).finally(() => (isExplaining = false));
  if (isSame(asked, opening())) refresh(question);
  else if (shown && !shown.explanation && state.open !== null) explain();
}

follow(card, {
  on: ["model", "patch", "open", "edited", "search"],
  ask: () => (state.open === null ? null : call("instance", opening())),
  draw: refresh,
});
