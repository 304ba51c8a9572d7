// Tooltips of charts, for a mouse, a finger and the keyboard.
// An element's data-tip is JSON: [title, [[class of its colour, label, value], ...]].

const tooltip = Object.assign(document.createElement("div"), { id: "tooltip", hidden: true, ariaHidden: "true" });
document.body.append(tooltip);
let explained = null;

function explain(target) {
  explained?.classList.remove("chosen");
  explained = target?.closest?.("[data-tip]");
  tooltip.hidden = !explained;
  if (!explained) return;
  explained.classList.add("chosen");
  const [title, rows] = JSON.parse(explained.dataset.tip);
  const make = (tag, className, textContent) => Object.assign(document.createElement(tag), { className, textContent });
  const cells = rows.flatMap(([kind, label, value]) => [make("span", `key ${kind}`, label), make("b", "", value)]);
  tooltip.replaceChildren(...(title ? [make("strong", "", title)] : []), ...cells);
  // Above its mark, where no finger covers it, and inside the window.
  const mark = explained.getBoundingClientRect();
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const left = Math.min(mark.left + (mark.width - width) / 2, document.documentElement.clientWidth - width - 4);
  const top = mark.top > height + 8 ? mark.top - height - 4 : mark.bottom + 4;
  Object.assign(tooltip.style, { left: `${scrollX + Math.max(left, 4)}px`, top: `${scrollY + top}px` });
}

for (const name of ["pointermove", "pointerdown", "focusin"]) {
  document.addEventListener(name, ({ target }) => target === explained || explain(target));
}
document.addEventListener("focusout", ({ target }) => target === explained && explain(null));
// Polling replaces the element that the tooltip belongs to.
document.addEventListener("htmx:afterSettle", () => explained && explain(document.getElementById(explained.id)));

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") explain(null);
  if (!event.target.matches(".spot") || event.altKey || event.metaKey) return;
  const spots = [...event.target.parentNode.querySelectorAll(".spot")];
  const at = spots.indexOf(event.target);
  const next = spots[{ ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: spots.length - 1 }[event.key]];
  if (!next) return;
  event.preventDefault();
  // A chart is one stop of the Tab key.
  for (const spot of spots) spot.tabIndex = spot === next ? 0 : -1;
  next.focus();
});
