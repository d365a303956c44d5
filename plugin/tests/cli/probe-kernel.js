// Appended to a report with kernel readings by the HTML tests. It notes the colours that a reader would see.
"use strict";

(async () => {
  const settled = () => new Promise((resolve) => setTimeout(resolve));
  await settled();
  const [memory, cpu] = plots;
  const time = (second) => containers[0].slices[0].from + second + 0.5;
  const pixel = (plot, second, value) =>
    plot.ctx.getImageData(plot.valToPos(time(second), "x", true), plot.valToPos(value, "y", true), 1, 1).data;
  const hex = (channels) => `#${[...channels.slice(0, 3)].map((it) => it.toString(16).padStart(2, "0")).join("")}`;
  const part = (mebibytes) =>
    PARTS.find((it) => colour(it.colour) === hex(pixel(memory, 100, mebibytes * 2 ** 20)))?.colour ?? null;
  const seen = { stack: [15, 45, 75, 110].map(part), shaded: [100, 310].map((second) => pixel(cpu, second, 900)[3] > 0) };

  const box = memory.over.getBoundingClientRect();
  const place = { clientX: box.left + memory.valToPos(time(310), "x"), clientY: box.top + 20, movementX: 1 };
  for (const type of ["mouseenter", "mousemove"]) memory.over.dispatchEvent(new MouseEvent(type, place));
  await settled();
  seen.tip = memory.root.querySelector(".tip").textContent;
  seen.legend = memory.root.querySelector(".u-legend").textContent;
  document.documentElement.textContent = JSON.stringify(seen);
})().catch((error) => (document.documentElement.textContent = error.stack));
