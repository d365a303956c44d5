// @ts-check
// Puts into words what a chart shows at one time. `src/render/chart.rs` has the same types.
"use strict";

/**
 * @typedef {[time: number, value: number | null]} Point
 * @typedef {{name: string, points: Point[]}} Line
 * @typedef {{time: number, text: string}} Marker
 * @typedef {{from: number, to: number, text: string}} Gap
 * @typedef {{from: number, to: number, parts: number[] | null, throttled: string | null}} Slice
 * @typedef {{metric: string, lines: Line[], bounds: Line[], slices: Slice[], gaps: Gap[], markers: Marker[]}} ChartData
 */

const MOST_NAMED = 3;
const PARTS = ["heap", "shared or in files", "cache"];

/** @param {number} seconds since 1970 */
function clock(seconds) {
  return new Date(seconds * 1000).toISOString().slice(0, 19).replace("T", " ");
}

/**
 * @param {string} metric
 * @param {number} value in millicores or bytes
 */
function quantity(metric, value) {
  /** @type {[number, string][]} */
  const units = metric === "CPU" ? [[1, "m"]] : [[2 ** 30, "Gi"], [2 ** 20, "Mi"], [2 ** 10, "Ki"]];
  const [size, suffix] = units.find(([size]) => value >= size) ?? units[units.length - 1];
  return value === 0 ? "0" : `${Number((value / size).toPrecision(4))}${suffix}`;
}

/**
 * The highest point within reach, so that a thin peak can be hit, or else the nearer end of the line that is drawn there.
 * @param {Point[]} points
 * @param {number} time
 * @param {number} reach
 */
function valueAt(points, time, reach) {
  const near = points.flatMap(([at, value]) => (value != null && Math.abs(at - time) <= reach ? [value] : []));
  if (near.length > 0) return Math.max(...near);
  const next = points.findIndex(([at]) => at > time);
  const [before, after] = [points[next - 1], points[next]];
  if (before?.[1] == null || after?.[1] == null) return null;
  return time - before[0] < after[0] - time ? before[1] : after[1];
}

/**
 * @param {string[]} texts
 * @param {string} rest what to call the others
 */
function firstFew(texts, rest) {
  return texts.length > MOST_NAMED ? [...texts.slice(0, MOST_NAMED), `${texts.length - MOST_NAMED} more ${rest}`] : texts;
}

/**
 * Of the lines and the parts of memory.
 * @param {ChartData} data
 * @param {number} from
 * @param {number} to
 */
function highestBetween({ lines, slices }, from, to) {
  const stacks = slices.filter((it) => it.to >= from && it.from <= to).map((it) => (it.parts ?? []).reduce((a, b) => a + b, 0));
  // A line also leads to the points just outside.
  const shown = lines.flatMap(({ points }) => points.filter(([at], index) => (points[index + 1]?.[0] ?? at) >= from && (points[index - 1]?.[0] ?? at) <= to));
  return [...stacks, ...shown.map(([, value]) => value ?? 0)].reduce((a, b) => Math.max(a, b), 0);
}

/**
 * The nearest first.
 * @param {Marker[]} markers
 * @param {number} time
 * @param {number} pixel the seconds that one pixel spans
 */
function marksNear(markers, time, pixel) {
  /** @param {Marker} marker */
  const distance = (marker) => Math.abs(marker.time - time);
  return markers.filter((marker) => distance(marker) <= 6 * pixel).sort((a, b) => distance(a) - distance(b));
}

/**
 * @param {ChartData} data
 * @param {number} time
 * @param {number} pixel
 * @param {string} [picked] the line that is named first
 */
function readout({ metric, lines, bounds, slices, gaps, markers }, time, pixel, picked) {
  const marks = marksNear(markers, time, pixel);
  // A mark tells its run's last value itself. The nearest point may be of the next run.
  if (marks.length > 0) return firstFew(marks.map((it) => `${clock(it.time)}  ${it.text}`), "marks are here; zoom in").join("\n");

  const open = gaps.filter(({ from, to }) => from < time && time < to);
  const values = lines.flatMap(({ name, points }) => {
    const value = valueAt(points, time, open.length > 0 ? 0 : 2 * pixel);
    return value == null ? [] : [{ name, value }];
  });
  const slice = slices.find(({ from, to }) => from < time && time <= to);
  const held = bounds.flatMap(({ name, points }) => {
    const value = (points.findLast(([since]) => since <= time) ?? points[0])[1];
    return value == null || values.length === 0 ? [] : [`${name} ${quantity(metric, value)}`];
  });
  const figures = [
    clock(time),
    ...firstFew(values.sort((a, b) => Number(b.name === picked) - Number(a.name === picked) || b.value - a.value).map((it) => `${it.name} ${quantity(metric, it.value)}`), "pods"),
    ...(slice?.parts ?? []).flatMap((bytes, index) => (bytes > 0 ? [`${PARTS[index]} ${quantity(metric, bytes)}`] : [])),
    ...new Set(held),
    ...(slice?.throttled ? [slice.throttled] : []),
  ];
  const holes = firstFew(open.map(({ from, to, text }) => `${text}, from ${clock(from)} to ${clock(to)}`), "gaps");
  return (values.length > 0 || holes.length === 0 ? [figures.join(" · "), ...holes] : holes).join("\n");
}
