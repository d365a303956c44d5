// What the browser tests do to a page. It is in a frame, whose width, colour scheme and scripts they can set.
"use strict";

let frame, source;
const settled = () => new Promise((resolve) => setTimeout(resolve, 100));
const all = (selector) => [...frame.contentDocument.querySelectorAll(selector)];
const one = (selector) => all(selector)[0];
const box = (element) => element.getBoundingClientRect();
const style = (element) => frame.contentWindow.getComputedStyle(element);
const data = (chart) => JSON.parse(chart.querySelector("script").textContent);
const timeline = (chart) => chart.dataset.timeline.split(" ").map(Number);
const readout = (chart) => chart.querySelector("output").textContent;

async function open({ width = 1200, height = 800, scripts = true } = {}) {
  frame?.remove();
  frame = Object.assign(document.createElement("iframe"), { width, height, srcdoc: source });
  frame.sandbox = scripts ? "allow-same-origin allow-scripts" : "allow-same-origin";
  await new Promise((resolve) => ((frame.onload = resolve), document.body.append(frame)));
}

/** The first and the last second that the chart shows. */
function shown(chart) {
  const [[start, end], { x, width }] = [timeline(chart), chart.querySelector("svg").viewBox.baseVal];
  return [x, x + width].map((at) => start + (at / 1e6) * (end - start));
}

const shownSeconds = (chart) => Math.round(shown(chart)[1] - shown(chart)[0]);

function pointer(chart, type, time, pointerType = "mouse") {
  const [plot, [from, to]] = [chart.querySelector(".plot"), shown(chart)];
  const clientX = box(plot).left + ((time - from) / (to - from)) * box(plot).width;
  plot.dispatchEvent(new PointerEvent(type, { clientX, pointerType }));
  return readout(chart);
}

function drag(chart, from, to, pointerType) {
  for (const [type, time] of [["pointerdown", from], ["pointermove", to], ["pointerup", to]]) pointer(chart, type, time, pointerType);
}

/** To whatever has the focus, once the chart has been asked to take it. */
function press(chart, key) {
  chart.querySelector(".plot").focus();
  frame.contentDocument.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key }));
  return readout(chart);
}

/** The classes of the shapes that cover a point of a chart, whose height is a share of the plot's. */
function shapesAt(chart, time, height) {
  const [start, end] = timeline(chart);
  const point = { x: ((time - start) / (end - start)) * 1e6, y: (1 - height) * 1e5 };
  const filled = [...chart.querySelectorAll("path")].filter((path) => style(path).fill !== "none");
  return filled.filter((path) => path.isPointInFill(point)).map((path) => path.classList[0]);
}

/** What sticks out of its card or of the page, and the figures that are broken across lines. */
function overflowing() {
  for (const details of all("details")) details.open = true;
  const isOutside = (element) => {
    const [inner, outer] = [element, element.parentElement.closest("section, .notice, body")].map(box);
    return inner.width > 0 && (inner.right > outer.right + 1 || inner.left < outer.left - 1 || inner.bottom > outer.bottom + 1);
  };
  const isBroken = (cell) => {
    const range = frame.contentDocument.createRange();
    range.selectNodeContents(cell);
    return /^[\d.]+\w*$/.test(cell.textContent) && range.getClientRects().length > 1;
  };
  const faults = [...all("body :is(td, th, pre, li, dd, p, output, figure, .axis span, button)").filter(isOutside), ...all("td").filter(isBroken)];
  const { scrollWidth, clientWidth } = frame.contentDocument.documentElement;
  return [...faults.slice(0, 5).map((element) => element.outerHTML.slice(0, 200)), ...(scrollWidth > clientWidth ? ["the page"] : [])];
}

function use(page, steps) {
  source = page;
  const finish = (text) => (document.documentElement.textContent = text);
  open().then(steps).then((seen) => finish(JSON.stringify(seen)), (error) => finish(error.stack));
}
