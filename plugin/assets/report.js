// @ts-check
// Draws the report's charts. Text from the recording reaches the page only through textContent.
"use strict";

/**
 * @typedef {[time: number, value: number | null]} Point
 * @typedef {{points: Point[], request: Point[], limit: Point[]}} Series
 * @typedef {{time: number, kind: "oom" | "exit" | "restart", count: number, text: string, sample: number | null}} Marker
 * @typedef {[from: number, to: number, text: string]} Gap
 * @typedef {{from: number, to: number, parts: number[] | null, throttled: string | null}} Slice
 * @typedef {{cpu: Series, memory: Series, gaps: Gap[], markers: Marker[], slices: Slice[]}} Charts
 * @typedef {"cpu" | "memory"} Metric
 */

const HEIGHT = 156;
const FONT = "11px Inter, system-ui, sans-serif";
/** The rest are drawn when they scroll into view, so that a page of many pods opens at once. */
const DRAWN_AT_ONCE = 16;
/** How near, in pixels, the cursor must be to a marker to show its text. */
const REACH = 6;
const MOST_IN_TIP = 4;
const MARKERS = {
  oom: { colour: "bad", label: "OOM kill", dash: [], side: "left" },
  exit: { colour: "doubtful", label: "exit", dash: [], side: "left" },
  restart: { colour: "restart", label: "restart", dash: [2, 3], side: "right" },
};
/** From the bottom up. */
const PARTS = [
  { colour: "heap", label: "heap" },
  { colour: "files", label: "files in memory" },
  { colour: "cache", label: "page cache" },
];

/** @type {Charts[]} */
const containers = JSON.parse(document.getElementById("charts")?.textContent ?? "[]");
/** @type {uPlot[]} */
const plots = [];
const whole = extent();
/** All charts share one timeline. */
let shown = whole;

/** @param {string} name */
function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** From the first to the last sample, gap or OOM kill, with a margin that keeps markers off the edges. */
function extent() {
  let [min, max] = [Infinity, -Infinity];
  for (const { cpu, gaps, markers } of containers) {
    const ends = [cpu.points.at(0)?.[0], cpu.points.at(-1)?.[0], gaps.at(0)?.[0], gaps.at(-1)?.[1]];
    for (const time of [...ends, ...markers.map((marker) => marker.time)]) {
      [min, max] = [Math.min(min, time ?? min), Math.max(max, time ?? max)];
    }
  }
  const margin = Math.max((max - min) / 200, 1);
  return { min: min - margin, max: max + margin };
}

/**
 * @param {Metric} metric
 * @param {number | null} value in millicores or bytes
 */
function quantity(metric, value) {
  if (value == null) return "";
  /** @type {[number, string][]} */
  const units = metric === "cpu" ? [[1, "m"]] : [[2 ** 30, "Gi"], [2 ** 20, "Mi"], [2 ** 10, "Ki"]];
  const [size, suffix] = units.find(([size]) => value >= size) ?? units[units.length - 1];
  return value === 0 ? "0" : `${Number((value / size).toPrecision(4))}${suffix}`;
}

/** @param {number | null} seconds */
function clock(seconds) {
  return seconds == null ? "" : `${new Date(seconds * 1000).toISOString().slice(0, 19)}Z`;
}

/**
 * @param {uPlot} _plot
 * @param {number[]} ticks
 * @param {number} _axis
 * @param {number} _space
 * @param {number} step
 */
function timeLabels(_plot, ticks, _axis, _space, step) {
  return ticks.map(clock).map((text, index, all) => {
    const [day, time] = [text.slice(0, 10), text.slice(11, step < 60 ? 19 : 16)];
    if (step >= 86400) return day;
    return all[index - 1]?.startsWith(day) ? time : `${day.slice(5)} ${time}`;
  });
}

/**
 * Usage, request and limit on one axis of time. An undefined value, unlike null, does not break a line.
 * @param {Series} series
 * @returns {uPlot.AlignedData}
 */
function columns({ points, request, limit }) {
  const changes = [...request, ...limit].map(([time]) => time).filter((time) => time > whole.min && time < whole.max);
  const times = [...new Set([whole.min, ...points.map(([time]) => time), ...changes, whole.max])].sort((a, b) => a - b);
  const usage = new Map();
  for (const [time, value] of points) usage.set(time, value == null ? null : Math.max(value, usage.get(time) ?? 0));
  /** @param {Point[]} steps */
  const held = (steps) => times.map((time) => (steps.findLast(([since]) => since <= time) ?? steps[0])?.[1] ?? null);
  return [times, times.map((time) => usage.get(time)), held(request), held(limit)];
}

/**
 * @param {Slice[]} slices
 * @param {number | undefined} time
 */
function sliceAt(slices, time) {
  return time == null ? undefined : slices.find(({ from, to }) => from < time && time <= to);
}

/**
 * Under the lines, it stacks the parts of memory, or shades the time in which the CPU was throttled.
 * @param {uPlot} plot
 * @param {Metric} metric
 * @param {Slice[]} slices
 */
function underlay(plot, metric, slices) {
  const { ctx, bbox } = plot;
  /** @type {(value: number, scale: string) => number} */
  const pixel = (value, scale) => Math.round(plot.valToPos(value, scale, true));
  const [fills, shade] = [PARTS.map((part) => colour(part.colour)), `${colour("files")}59`];
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  for (const { from, to, parts, throttled } of slices) {
    const [left, width] = [pixel(from, "x"), pixel(to, "x") - pixel(from, "x")];
    if (metric === "cpu" && throttled) {
      ctx.fillStyle = shade;
      ctx.fillRect(left, bbox.top, width, bbox.height);
    }
    let below = 0;
    for (const [index, bytes] of (metric === "memory" ? (parts ?? []) : []).entries()) {
      ctx.fillStyle = fills[index];
      ctx.fillRect(left, pixel(below, "y"), width, pixel(below + bytes, "y") - pixel(below, "y"));
      below += bytes;
    }
  }
  ctx.restore();
}

/**
 * The legend's entries for what `underlay` draws. They have no line of their own.
 * @param {Metric} metric
 * @param {Slice[]} slices
 * @returns {uPlot.Series[]}
 */
function underlayKeys(metric, slices) {
  /** @type {(label: string, name: string, text: (slice?: Slice) => string) => uPlot.Series} */
  const key = (label, name, text) => ({
    label,
    stroke: () => colour(name),
    fill: () => colour(name),
    paths: () => null,
    points: { show: false },
    value: (plot) => text(sliceAt(slices, plot.data[0][plot.cursor.idx ?? -1])),
  });
  if (metric === "cpu") return slices.some((slice) => slice.throttled) ? [key("throttled", "files", () => "")] : [];
  const parts = slices.length > 0 ? PARTS : [];
  return parts.map((part, index) => key(part.label, part.colour, (slice) => quantity(metric, slice?.parts?.[index] ?? null)));
}

/**
 * @param {uPlot} plot
 * @param {Charts} charts
 */
function annotate(plot, { gaps, markers }) {
  const { ctx, bbox } = plot;
  /** @param {number} time */
  const x = (time) => plot.valToPos(time, "x", true);
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, 0, bbox.width, bbox.top + bbox.height);
  ctx.clip();
  ctx.fillStyle = `${colour("quiet")}26`;
  for (const [from, to] of gaps) ctx.fillRect(x(from), bbox.top, Math.max(x(to) - x(from), 1), bbox.height);

  ctx.font = FONT.replace("11", String(11 * devicePixelRatio));
  ctx.textBaseline = "bottom";
  ctx.lineWidth = devicePixelRatio;
  /** @type {[number, number][]} */
  const taken = [];
  for (const { time, kind, count } of markers) {
    const { dash, side } = MARKERS[kind];
    const label = count > 1 ? `${count} ${MARKERS[kind].label}s` : MARKERS[kind].label;
    ctx.strokeStyle = ctx.fillStyle = colour(MARKERS[kind].colour);
    ctx.setLineDash(dash);
    ctx.beginPath();
    ctx.moveTo(x(time), bbox.top - 12 * devicePixelRatio);
    ctx.lineTo(x(time), bbox.top + bbox.height);
    ctx.stroke();
    const width = ctx.measureText(` ${label} `).width;
    const left = side === "left" ? x(time) - width : x(time);
    if (taken.every(([start, end]) => left >= end || left + width <= start)) {
      ctx.textAlign = "left";
      ctx.fillText(` ${label} `, left, bbox.top - devicePixelRatio);
      taken.push([left, left + width]);
    }
  }
  ctx.restore();
}

/**
 * The markers under the cursor, the nearest first.
 * @param {uPlot} plot
 * @param {Marker[]} markers
 * @param {number} left
 */
function near(plot, markers, left) {
  /** @param {Marker} marker */
  const distance = (marker) => Math.abs(plot.valToPos(marker.time, "x") - left);
  return markers.filter((marker) => distance(marker) <= REACH).sort((a, b) => distance(a) - distance(b));
}

/**
 * The index of the sample that the legend shows. At the end of a run it is that run's last, or none, though the
 * next run's first may be nearer.
 * @param {uPlot} plot
 * @param {Marker[]} markers
 * @param {number} nearest
 */
function hovered(plot, markers, nearest) {
  const end = near(plot, markers, plot.cursor.left ?? -1).find((marker) => marker.kind !== "restart");
  if (!end) return nearest;
  const index = end.sample == null ? -1 : Array.from(plot.data[0]).indexOf(end.sample);
  return index < 0 ? null : index;
}

/**
 * @param {uPlot} plot
 * @param {Charts} charts
 * @param {HTMLElement} tip
 */
function explain(plot, { gaps, markers, slices }, tip) {
  const left = plot.cursor.left ?? -1;
  const time = plot.posToVal(left, "x");
  const here = near(plot, markers, left);
  const lines = [
    ...here.slice(0, MOST_IN_TIP).map((marker) => `${clock(marker.time)}  ${marker.text}`),
    ...(here.length > MOST_IN_TIP ? [`${here.length - MOST_IN_TIP} more marks are here; zoom in to see them`] : []),
    ...gaps.filter(([from, to]) => from < time && time < to).map(([, , text]) => text),
    ...[sliceAt(slices, time)?.throttled].filter(Boolean),
  ];
  tip.textContent = left < 0 ? "" : lines.join("\n");
  tip.style.left = `${Math.max(Math.min(left + 10, plot.over.clientWidth - tip.offsetWidth), 0)}px`;
}

/** @param {uPlot} plot */
function shareZoom(plot) {
  const { min, max } = plot.scales.x;
  if (plot.status === 0 || min == null || max == null || (min === shown.min && max === shown.max)) return;
  shown = { min, max };
  for (const other of plots.filter((other) => other !== plot)) other.setScale("x", shown);
}

/**
 * @param {HTMLElement} element
 * @param {Charts} charts
 */
function draw(element, charts) {
  const metric = /** @type {Metric} */ (element.dataset.metric);
  const tip = Object.assign(document.createElement("div"), { className: "tip" });
  const grid = { stroke: () => colour("rule"), width: 1 };
  const axis = { font: FONT, stroke: () => colour("quiet"), grid, ticks: { show: false } };
  /** @type {uPlot.Series.Value} */
  const value = (_plot, amount) => quantity(metric, amount);
  /** @type {(label: string, name: string, dash: number[], steps: Point[]) => uPlot.Series} */
  const bound = (label, name, dash, steps) => ({
    label: steps.some(([, amount]) => amount != null) ? label : `no ${label}`,
    stroke: () => colour(name),
    paths: uPlot.paths.stepped?.({ align: 1 }),
    points: { show: false },
    dash,
    value,
  });
  const keys = underlayKeys(metric, charts.slices);
  const lines = columns(charts[metric]);
  const data = /** @type {uPlot.AlignedData} */ ([...lines, ...keys.map(() => Array.from(lines[0], () => null))]);
  const stacked = metric === "memory" ? charts.slices : [];
  const top = stacked.reduce((top, { parts }) => Math.max(top, parts ? parts[0] + parts[1] + parts[2] : 0), 0);
  const plot = new uPlot(
    {
      width: element.clientWidth,
      height: HEIGHT,
      padding: [16, 24, 0, 0],
      tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
      cursor: {
        y: false,
        // Only the hover is shared here. shareZoom also reaches the charts that are drawn later.
        sync: { key: "time", filters: { pub: (type) => /^mouse(move|leave)$/.test(type) } },
        dataIdx: (plot, _series, nearest) => hovered(plot, charts.markers, nearest),
      },
      scales: { y: { range: (_plot, _min, max) => [0, Math.max(max, top) * 1.06 || 1] } },
      axes: [
        { ...axis, size: 26, space: 90, values: timeLabels },
        {
          ...axis,
          size: 60,
          incrs: metric === "memory" ? Array.from({ length: 54 }, (_, power) => 2 ** (power + 10)) : undefined,
          space: 22,
          values: (_plot, ticks) => ticks.map((tick) => quantity(metric, tick)),
        },
      ],
      series: [
        { label: " ", value: (_plot, seconds) => clock(seconds) },
        {
          label: metric === "cpu" ? "CPU" : "Memory",
          stroke: () => colour(metric),
          fill: () => (stacked.length > 0 ? "transparent" : `${colour(metric)}1f`),
          width: 1.25,
          // A sample between two gaps has no line to be part of.
          points: { show: true, size: 4, filter: () => lonely(data[1]) },
          value,
        },
        bound("request", "quiet", [3, 3], charts[metric].request),
        bound("limit", "bad", [8, 4], charts[metric].limit),
        ...keys,
      ],
      hooks: {
        drawAxes: [(plot) => underlay(plot, metric, charts.slices)],
        draw: [(plot) => annotate(plot, charts)],
        setCursor: [(plot) => explain(plot, charts, tip)],
        setScale: [shareZoom],
      },
    },
    data,
    element,
  );
  plot.over.append(tip);
  plot.setScale("x", shown);
  plots.push(plot);
  new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height: HEIGHT })).observe(element);
}

/**
 * The indices of the values that have no neighbour.
 * @param {ArrayLike<number | null | undefined>} values
 */
function lonely(values) {
  const known = Array.from(values, (_, index) => index).filter((index) => values[index] !== undefined);
  /** @param {number} at */
  const isDrawn = (at) => values[known[at]] != null;
  return known.filter((_, at) => isDrawn(at) && !isDrawn(at - 1) && !isDrawn(at + 1));
}

document.querySelectorAll(".container").forEach((section, index) => {
  for (const element of /** @type {NodeListOf<HTMLElement>} */ (section.querySelectorAll(".chart"))) {
    if (index < DRAWN_AT_ONCE) {
      draw(element, containers[index]);
      continue;
    }
    new IntersectionObserver((entries, observer) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      draw(element, containers[index]);
    }).observe(element);
  }
});
