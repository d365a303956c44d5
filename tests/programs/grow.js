// As grow.py.
const held = () => /RssAnon:\s*(\d+)/.exec(require("fs").readFileSync("/proc/self/status", "utf8"))[1] / 1024;
const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));
const [first, wait, rate, last] = process.argv.slice(2).map(Number);

(async () => {
  const rows = [Buffer.alloc((first - held()) * 2 ** 20, 1)];
  await sleep(wait);
  const start = performance.now();
  while (held() < last) {
    await sleep(0.05);
    const due = Math.min(first + (rate * (performance.now() - start)) / 1000, last + 1);
    rows.push(Buffer.alloc(Math.max(0, Math.floor((due - held()) * 2 ** 20)), 1));
  }
  await sleep(3);
  console.log(held(), rows.length);
})();
