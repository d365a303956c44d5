// Appended to a report by the HTML tests. It uses the page as a reader would, and notes what it sees.
"use strict";

(async () => {
  const settled = () => new Promise((resolve) => setTimeout(resolve));
  await settled();
  const [memory, cpu] = plots;
  const mouse = async (type, time) => {
    const box = memory.over.getBoundingClientRect();
    const place = { clientX: box.left + memory.valToPos(time, "x"), clientY: box.top + 20, movementX: 1 };
    memory.over.dispatchEvent(new MouseEvent(type, { ...place, bubbles: true }));
    await settled();
  };
  const textAt = async (time, selector) => {
    await mouse("mousemove", time);
    return memory.root.querySelector(selector).textContent;
  };
  const zoom = async (from, to) => {
    await mouse("mousemove", from);
    await mouse("mousedown", from);
    await mouse("mousemove", to);
    await mouse("mouseup", to);
  };
  const shownSeconds = () => Math.round(cpu.scales.x.max - cpu.scales.x.min);
  const { gaps, markers } = containers[0];
  const [[gapStart, gapEnd]] = gaps;
  const kill = markers[0].time;
  const pixels = memory.ctx.getImageData(0, 0, memory.ctx.canvas.width, memory.ctx.canvas.height).data;

  await mouse("mouseenter", gapStart);
  const seen = {
    charts: plots.length,
    painted: pixels.some((channel) => channel > 0),
    breaks: memory.data[1].filter((value) => value === null).length,
    legend: await textAt(gapStart - 300, ".u-legend"),
    inGap: await textAt((gapStart + gapEnd) / 2, ".tip"),
    atKill: await textAt(kill, ".tip"),
    whole: shownSeconds(),
  };
  await zoom(gapStart, gapEnd);
  seen.zoomed = shownSeconds();
  await mouse("dblclick", (gapStart + gapEnd) / 2);
  seen.reset = shownSeconds();
  await zoom(kill - 90, kill + 90);
  seen.legendAtKill = await textAt(kill, ".u-legend");
  seen.images = document.images.length;
  seen.requests = performance.getEntriesByType("resource").length;
  seen.text = document.querySelector("main").textContent;
  document.documentElement.textContent = JSON.stringify(seen);
})().catch((error) => (document.documentElement.textContent = error.stack));
