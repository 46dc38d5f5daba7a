// Details on demand, for the pointer and for the keyboard's focus.
import { byId, el, fill } from "./dom.js";

const GAP = 8;
const tooltip = byId("tooltip");
let isPressed = false;

/** Beside a box on the screen: below it if there is room, else above. */
export function showTip({ left, top, bottom }, content) {
  fill(tooltip, content);
  tooltip.hidden = false;
  const { width, height } = tooltip.getBoundingClientRect();
  tooltip.style.left = `${Math.max(GAP, Math.min(left, innerWidth - width - GAP))}px`;
  tooltip.style.top = `${bottom + height + 2 * GAP < innerHeight ? bottom + GAP : Math.max(GAP, top - height - GAP)}px`;
}

export function hideTip() {
  tooltip.hidden = true;
}

/** `content` is called each time that the tip is shown. It stands clear of the node's ancestor `clearOf`. */
export function withTip(node, content, clearOf = "*") {
  function show() {
    const { top, bottom } = node.closest(clearOf).getBoundingClientRect();
    showTip({ left: node.getBoundingClientRect().left, top, bottom }, content());
  }
  node.addEventListener("pointermove", (event) => (event.movementX || event.movementY) && tooltip.hidden && show());
  node.addEventListener("focus", () => node.matches(":focus-visible") && show());
  for (const event of ["pointerleave", "blur", "click"]) node.addEventListener(event, hideTip);
  return node;
}

export const facts = (pairs) =>
  el(
    "dl",
    pairs.filter(Boolean).map(([name, value]) => [el("dt", name), el("dd", value)]),
  );

export const isPointing = () => isPressed || !tooltip.hidden;

for (const event of ["pointerdown", "pointerup", "pointercancel"]) {
  addEventListener(event, () => (isPressed = event === "pointerdown"), true);
}
addEventListener("keydown", hideTip, true);
