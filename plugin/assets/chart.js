// @ts-check
// Lets a mouse, a finger or the keyboard zoom the charts and read their values. Text reaches the page only through textContent.
"use strict";

/** @typedef {{start: number, length: number, from: number, span: number, charts: Chart[]}} Timeline `from` and `span` are shares of it. */

/** A drag of fewer pixels is a click or a tap. */
const SHORTEST_DRAG = 8;
const KEY_STEPS = 50;
/** @type {Map<string, Timeline>} Charts of the same span of time zoom together. */
const timelines = new Map();
/** @type {Map<Element, Chart>} */
const charts = new Map();

class Chart {
  /** @type {ChartData | undefined} It is parsed when first needed. */
  #data;
  /** @type {number | undefined} The cursor, as a share of the timeline. */
  at;
  /** @type {number | undefined} */
  dragStart;

  /** @param {HTMLElement} figure */
  constructor(figure) {
    const key = figure.dataset.timeline ?? "";
    const [start, end] = key.split(" ").map(Number);
    this.timeline = timelines.get(key) ?? { start, length: end - start, from: 0, span: 1, charts: [] };
    timelines.set(key, this.timeline);
    this.timeline.charts.push(this);
    this.figure = figure;
    this.plot = this.part(".plot");
    this.plot.tabIndex = 0;
    this.width = this.plot.querySelector("svg")?.viewBox.baseVal.width ?? 1;
    this.plot.addEventListener("pointerdown", (event) => this.press(event));
    this.plot.addEventListener("pointermove", (event) => this.move(event));
    this.plot.addEventListener("pointerup", (event) => this.release(event));
    this.plot.addEventListener("pointercancel", () => (this.dragStart = undefined));
    this.plot.addEventListener("dblclick", () => this.command("0"));
    this.plot.addEventListener("keydown", (event) => {
      if (!event.ctrlKey && !event.metaKey && !event.altKey && this.command(event.key)) event.preventDefault();
    });
    for (const button of figure.querySelectorAll("button")) button.addEventListener("click", () => this.command(button.value));
  }

  /** @param {string} selector */
  part(selector) {
    return /** @type {HTMLElement} */ (this.figure.querySelector(selector));
  }

  /** @returns {ChartData} */
  get data() {
    return (this.#data ??= JSON.parse(this.part("script").textContent ?? ""));
  }

  /** @param {PointerEvent} event */
  shareAt(event) {
    const { left, width } = this.plot.getBoundingClientRect();
    return this.timeline.from + Math.min(Math.max((event.clientX - left) / width, 0), 1) * this.timeline.span;
  }

  /** @param {PointerEvent} event */
  press(event) {
    if (event.button !== 0) return;
    if (event.isTrusted) this.plot.setPointerCapture(event.pointerId);
    this.dragStart = this.shareAt(event);
    this.point(this.dragStart);
  }

  /** @param {PointerEvent} event */
  move(event) {
    const share = this.shareAt(event);
    this.point(share);
    if (this.dragStart != null) this.showCursor(Math.min(share, this.dragStart), Math.max(share, this.dragStart));
  }

  /** @param {PointerEvent} event */
  release(event) {
    const [start, end] = [this.dragStart, this.shareAt(event)];
    this.dragStart = undefined;
    if (start == null) return;
    const span = Math.abs(end - start);
    if ((span / this.timeline.span) * this.plot.clientWidth >= SHORTEST_DRAG) this.zoom(Math.min(start, end), span);
    this.point(end);
  }

  /**
   * Returns whether the key means anything here.
   * @param {string} key
   */
  command(key) {
    const { from, span } = this.timeline;
    const at = this.at != null && this.at >= from && this.at <= from + span ? this.at : from + span / 2;
    if (key === "+" || key === "=") this.zoom(at - span / 4, span / 2);
    else if (key === "-") this.zoom(at - span, span * 2);
    else if (key === "0" || key === "Escape") this.zoom(0, 1);
    else if (key === "ArrowLeft" || key === "ArrowRight") this.step(at, key === "ArrowLeft" ? -1 : 1);
    else return false;
    return true;
  }

  /**
   * It stops at each mark and gap on the way, and takes the view along.
   * @param {number} at
   * @param {number} direction
   */
  step(at, direction) {
    const { start, length, from, span } = this.timeline;
    const times = [...this.data.markers.map((it) => it.time), ...this.data.gaps.map((it) => (it.from + it.to) / 2)];
    const ahead = times.map((time) => ((time - start) / length - at) * direction).filter((way) => way > span / 1e4);
    const next = Math.min(Math.max(at + direction * Math.min(span / KEY_STEPS, ...ahead), 0), 1);
    if (next < from || next > from + span) this.zoom(next - span / 2, span);
    this.point(next);
  }

  /**
   * Only the charts in view are redrawn now, so that it is as quick on a page of hundreds.
   * @param {number} from
   * @param {number} span
   */
  zoom(from, span) {
    this.timeline.span = Math.min(Math.max(span, 5 / this.timeline.length, 1e-4), 1);
    this.timeline.from = Math.min(Math.max(from, 0), 1 - this.timeline.span);
    const inView = this.timeline.charts.filter(({ figure }) => {
      const { top, bottom } = figure.getBoundingClientRect();
      return bottom > 0 && top < innerHeight;
    });
    for (const chart of [this, ...inView]) chart.redraw();
  }

  redraw() {
    const { start, length, from, span } = this.timeline;
    Object.assign(this.plot.querySelector("svg")?.viewBox.baseVal ?? {}, { x: from * this.width, width: span * this.width });
    this.plot.style.cssText = `--from: ${from}; --span: ${span}`;
    [...this.part(".axis").children].forEach((label, index) => {
      label.textContent = clock(start + (from + (span * index) / 2) * length);
    });
    this.part("button:last-child").toggleAttribute("disabled", span === 1);
  }

  /**
   * Moves the cursor, here and in the section's other charts of the same time.
   * @param {number} share
   */
  point(share) {
    const { start, length, span } = this.timeline;
    const pixel = (span * length) / this.plot.clientWidth;
    for (const chart of this.timeline.charts.filter((other) => other.figure.parentNode === this.figure.parentNode)) {
      chart.at = share;
      chart.showCursor(share, share);
      chart.part("output").textContent = readout(chart.data, start + share * length, pixel);
    }
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  showCursor(from, to) {
    const cursor = this.part(".cursor");
    cursor.hidden = false;
    cursor.style.cssText = `--x: ${from}; --end: ${to}`;
  }
}

const arrivals = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) charts.get(target)?.redraw();
});
for (const figure of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(".chart"))) {
  charts.set(figure, new Chart(figure));
  arrivals.observe(figure);
}
addEventListener("beforeprint", () => charts.forEach((chart) => chart.redraw()));
document.body.classList.add("scripted");
