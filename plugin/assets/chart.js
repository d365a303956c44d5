// @ts-check
// Lets a mouse, a finger or the keyboard zoom the charts and read their values. Text reaches the page only through textContent.
"use strict";

/** @typedef {{start: number, length: number, from: number, span: number, chosen?: number, charts: Chart[]}} Timeline
 * `from`, `span` and `chosen` are shares of it. A click, a tap or an arrow key chooses the time that zooming keeps to. */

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
  /** @type {string | undefined} The name of the line that stands out. */
  picked;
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
    this.view = /** @type {SVGSVGElement} */ (this.plot.querySelector("svg")).viewBox.baseVal;
    this.whole = { width: this.view.width, height: this.view.height, top: Number(figure.dataset.top) };
    this.plot.addEventListener("pointerdown", (event) => this.press(event));
    this.plot.addEventListener("pointermove", (event) => this.move(event));
    this.plot.addEventListener("pointerup", (event) => this.release(event));
    this.plot.addEventListener("pointercancel", () => (this.dragStart = undefined));
    this.plot.addEventListener("pointerleave", () => this.timeline.chosen != null && this.point(this.timeline.chosen));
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
    if ((span / this.timeline.span) * this.plot.clientWidth >= SHORTEST_DRAG) {
      this.zoom(Math.min(start, end), span);
      this.point(end);
    } else this.choose(end);
  }

  /**
   * A mark within reach is chosen in its place.
   * @param {number} share
   */
  choose(share) {
    const { start, length, span } = this.timeline;
    const [mark] = marksNear(this.data.markers, start + share * length, (span * length) / this.plot.clientWidth);
    this.timeline.chosen = mark ? (mark.time - start) / length : share;
    this.point(this.timeline.chosen);
  }

  /** @param {number} index of one of its lines */
  pick(index) {
    for (const path of this.plot.querySelectorAll(".picked")) path.classList.remove("picked");
    for (const path of this.plot.querySelectorAll(`.of-${index}`)) {
      path.classList.add("picked");
      path.parentNode?.append(path);
    }
    this.part("li.picked span").textContent = this.picked = this.data.lines[index].name;
    this.part("li.picked").hidden = false;
  }

  /**
   * Returns whether the key means anything here.
   * @param {string} key
   */
  command(key) {
    const { from, span, chosen } = this.timeline;
    const isChosen = chosen != null && chosen >= from && chosen <= from + span;
    const at = isChosen ? chosen : from + span / 2;
    if (key === "+" || key === "=") this.zoom(at - span / 4, span / 2);
    else if (key === "-") this.zoom(at - span, span * 2);
    else if (key === "0" || key === "Escape") this.zoom(0, 1);
    else if (key === "ArrowLeft" || key === "ArrowRight") this.step(at, key === "ArrowLeft" ? -1 : 1);
    else return false;
    if (isChosen) this.point(this.timeline.chosen ?? at);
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
    this.point((this.timeline.chosen = next));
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
    const { width, height, top } = this.whole;
    // Zoomed in, the scale is halved for as long as the lines fit, even if the limit then does not.
    const highest = span < 1 ? highestBetween(this.data, start + from * length, start + (from + span) * length) : 0;
    const share = highest > 0 ? 2 ** Math.min(Math.max(Math.ceil(Math.log2((highest * 1.02) / top)), -10), 0) : 1;
    Object.assign(this.view, { x: from * width, width: span * width, y: (1 - share) * height, height: share * height });
    [...this.part(".scale").children].slice(0, 2).forEach((label, index) => {
      const text = (/** @type {HTMLElement} */ (label).dataset.whole ??= label.textContent ?? "");
      label.textContent = share === 1 ? text : quantity(this.data.metric, (top * share) / (index + 1));
    });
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
      chart.showCursor(share, share);
      chart.part("output").textContent = readout(chart.data, start + share * length, pixel, chart.picked);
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

/** @param {HTMLElement} pod the figures of one pod, among those that share the charts of its section */
function pick(pod) {
  for (const figure of pod.closest("section")?.querySelectorAll(".chart") ?? []) charts.get(figure)?.pick(Number(pod.dataset.line));
}

/** A link to a pod brings its figures up to the charts. */
function followLink() {
  const pod = /** @type {HTMLDetailsElement | null} */ (document.querySelector("[data-line]:has(> :target)"));
  if (!pod) return;
  pod.parentNode?.prepend(pod);
  pod.open = true;
  pick(pod);
  pod.closest("section")?.scrollIntoView();
}

for (const pod of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-line]"))) {
  pod.firstElementChild?.addEventListener("click", () => pick(pod));
}
for (const event of ["hashchange", "load"]) addEventListener(event, followLink);
addEventListener("beforeprint", () => charts.forEach((chart) => chart.redraw()));
document.body.classList.add("scripted");
