// Keeps a view in step with the state, when it needs the server to do so.
import { state, watch } from "./state.js";

/**
 * When a key of `on` changes, mark the panel busy, `ask`, and `draw` the reply unless it is out of date by then.
 * The keys of `quietlyOn` do the same with no mark, and draw only a reply that differs from the last.
 * A view with a `tab` waits until that is shown.
 */
export function follow(panel, { on, quietlyOn = [], tab = null, ask, draw }) {
  let latest = null; // the request under way
  let drawn = null;
  let isBehind = false;

  async function refresh(isQuiet) {
    if (tab && tab !== state.tab) return;
    isBehind = isQuiet && latest !== null;
    if (isBehind) return;
    const turn = (latest = {});
    if (!isQuiet) panel.ariaBusy = "true";
    try {
      const reply = await ask();
      const text = JSON.stringify(reply);
      if (turn !== latest || (isQuiet && text === drawn)) return;
      drawn = text;
      draw(reply);
    } finally {
      if (turn === latest) {
        latest = panel.ariaBusy = null;
        if (isBehind) refresh(true);
      }
    }
  }

  const loud = tab ? [...on, "tab"] : on;
  watch([...loud, ...quietlyOn], (changed) => refresh(!loud.some((key) => changed.has(key))));
}
