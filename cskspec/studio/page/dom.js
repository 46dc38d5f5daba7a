// Building blocks of the views. Text only ever becomes a text node, so a user's text cannot be markup.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `el("button.chip", { onclick }, "text")`. `key` names a control across redraws, and `css` sets style properties. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  const { key, css = {}, ...properties } = children[0]?.constructor === Object ? children.shift() : {};
  if (key !== undefined) node.dataset.key = key;
  for (const [name, value] of Object.entries(css)) node.style.setProperty(name, value);
  node.append(...present(children));
  return Object.assign(node, properties);
}

export function svg(tag, attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...present(children));
  return node;
}

/** Replace a container's content. The keyboard's focus stays on the control with the same key. */
export function fill(container, ...children) {
  const key = container.contains(document.activeElement) && document.activeElement.dataset.key;
  container.replaceChildren(...present(children));
  if (key) container.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share, decimals = 0) => (share === null ? "–" : `${(100 * share).toFixed(decimals)}%`);
export const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;
export const sentence = (text) => text[0].toUpperCase() + text.slice(1);

export const tone = (right) => (right ? "right" : "wrong");

export function tick(right) {
  return el(`span.tick.${tone(right)}`, { role: "img", ariaLabel: tone(right) }, right ? "✓" : "✕");
}

export const said = ({ said, right }) => el("span.said", tick(right), el("span", said));

export const meter = (share, kind) => el(`span.meter.${kind}`, el("i", { css: { width: `${100 * (share ?? 0)}%` } }));

/** A row of buttons, one of which is chosen. `options` maps values to labels. */
export function segments(name, options, chosen, choose, disabled = []) {
  const buttons = Object.entries(options).map(([value, label]) => {
    const properties = { ariaPressed: value === chosen, disabled: disabled.includes(value) };
    return el("button", { key: `${name} ${value}`, onclick: () => choose(value), ...properties }, label);
  });
  return el("div.segments", { role: "group", ariaLabel: name }, buttons);
}

export function menu(name, options, chosen, choose) {
  const items = Object.entries(options).map(([value, label]) =>
    el("option", { value, selected: value === chosen }, label),
  );
  return el("label", name, el("select", { key: name, onchange: (event) => choose(event.target.value) }, items));
}

export function table(headings, rows) {
  const body = rows.map((cells) =>
    el(
      "tr",
      cells.map((cell) => el("td", cell)),
    ),
  );
  return el(
    "table",
    el(
      "thead",
      el(
        "tr",
        headings.map((heading) => el("th", heading)),
      ),
    ),
    el("tbody", body),
  );
}

export function problemList(problems) {
  return problems.map(({ message, hint }) => el("p.problem", el("b", sentence(message)), " ", el("span", hint)));
}

export const empty = (title, advice) => el("div.empty", el("b", title), advice && el("p", advice));

export const refused = ({ problems: [{ message, hint }] }) => empty(sentence(message), hint);
