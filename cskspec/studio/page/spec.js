// The spec that the bookmarks make: read it, save it, compile it.
import { byId, el, fill, menu, refused, sentence } from "./dom.js";
import { follow } from "./follow.js";
import { call, orRefusal } from "./server.js";
import { about, refreshStatus, state, update, watch } from "./state.js";

const named = (values) => Object.fromEntries(values.map((value) => [value, value]));
const OPTIONS = {
  method: named(["refined", "memit_csk", "finetune", ...(about.has_editor ? ["mend"] : [])]),
  scope: named(["narrow", "wide"]),
};

watch(["settings"], () => {
  const choose = (name) => (value) => update({ settings: { ...state.settings, [name]: value } });
  const menus = Object.entries(OPTIONS).map(([name, options]) =>
    menu(sentence(name), options, state.settings[name], choose(name)),
  );
  fill(byId("spec-settings"), menus);
});

async function send(name) {
  await call(name, state.settings);
  await refreshStatus();
  update({ saves: state.saves + 1 });
}

function draw({ text, path, saved, compiled, problems }) {
  fill(byId("spec-text"), problems ? refused({ problems }) : el("pre", { tabIndex: 0 }, text));
  fill(
    byId("spec-actions"),
    path && el("span.clipped", { title: path }, saved ? "Saved as " : "To be saved as ", el("code", path)),
    el("button.far", { key: "save", disabled: !path || saved, onclick: () => send("save") }, "Save"),
    el(
      "button.primary",
      { key: "compile", disabled: !path || compiled || state.compiling, onclick: () => send("compile") },
      "Compile",
    ),
  );
  byId("result").classList.toggle("outdated", !compiled);
}

follow(byId("spec"), {
  on: ["marks", "settings", "saves", "patch", "compiling"],
  tab: "edit",
  ask: () => orRefusal(call("spec", state.settings)),
  draw,
});
