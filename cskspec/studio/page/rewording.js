// The form in which the user changes a question or its choices, to run it again.
import { el, fill, problemList } from "./dom.js";
import { call, Refusal } from "./server.js";
import { state, update } from "./state.js";

function choiceField(choice, isRight, isFixed) {
  const radio = el("input", {
    type: "radio",
    name: "right",
    checked: isRight,
    required: true,
    title: "The right answer",
  });
  const input = el("input", { type: "text", value: choice, readOnly: isFixed, required: true, ariaLabel: "Choice" });
  const remove = el(
    "button.quiet",
    { type: "button", ariaLabel: "Remove this choice", onclick: () => row.remove() },
    "×",
  );
  const row = el("li", radio, input, !isFixed && remove);
  return row;
}

export function rewordingForm({ index, kind, text, choices, answers }, cancel) {
  const isFixed = kind === "statement"; // whose choices are true and false
  const textField = el("textarea", { value: text, required: true, ariaLabel: "Question", rows: 2 });
  const list = el(
    "ul",
    choices.map((choice) => choiceField(choice, choice === answers[0], isFixed)),
  );
  const problems = el("div", { role: "alert" });

  function add() {
    list.append(choiceField("", false, false));
    list.lastChild.querySelector("[type=text]").focus();
  }

  async function onsubmit(event) {
    event.preventDefault();
    const edited = {
      text: textField.value.trim(),
      choices: [...list.querySelectorAll("[type=text]")].map((input) => input.value.trim()),
      answer: list.querySelector(":checked + input")?.value.trim() ?? "",
    };
    try {
      // Asked here first, so that what was typed is still there if it is refused.
      form.ariaBusy = "true";
      await call("instance", { model: state.model, index, edited });
      if (form.isConnected) update({ edited }); // or the user has cancelled, or opened another question
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      fill(problems, problemList(error.problems));
    } finally {
      form.ariaBusy = null;
    }
  }

  function onkeydown(event) {
    if (event.key === "Escape") cancel();
    if (event.key === "Enter" && event.target === textField && !event.shiftKey && !event.isComposing) {
      event.preventDefault();
      form.requestSubmit();
    }
  }

  const form = el(
    "form",
    { onsubmit, onkeydown },
    textField,
    list,
    problems,
    el(
      "footer",
      !isFixed && el("button.quiet", { type: "button", onclick: add }, "Add a choice"),
      el("button.far", { type: "button", onclick: cancel }, "Cancel"),
      el("button.primary", "Run"),
    ),
  );
  return form;
}
