// Each view watches the state and draws itself. This module starts them, and keeps the state up to date.
import "./header.js";
import "./filters.js";
import "./global.js";
import "./relations.js";
import "./subset.js";
import "./instance.js";
import "./question.js";
import "./bookmarks.js";
import "./spec.js";
import "./outcome.js";
import { byId } from "./dom.js";
import { follow } from "./follow.js";
import { call } from "./server.js";
import { refreshStatus, state, update } from "./state.js";

const POLL_MS = 1000;

let selectedBy = null;
follow(byId("instance"), {
  on: ["model", "patch", "filters"],
  quietlyOn: ["explained"],
  ask: () => call("selection", { model: state.model, filters: state.filters }),
  draw(selection) {
    // Only the user's own filtering closes the open question, and not attributions that come in.
    const stays = selectedBy === state.filters || selection.listed.includes(state.open);
    selectedBy = state.filters;
    update({ selection, ...(stays && state.open !== null ? {} : { open: selection.listed[0] ?? null, edited: null }) });
  },
});

async function poll() {
  await refreshStatus().finally(() => setTimeout(poll, POLL_MS));
}

poll();
update({ marks: new Set(await call("marks")) });
