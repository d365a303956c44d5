"""Holds the first argument's Mi, waits the second's seconds, and grows by the third's Mi a second up to the fourth's."""
import sys
import time


def held() -> float:
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("RssAnon")) / 1024


first, wait, rate, last = map(float, sys.argv[1:])
rows = [b"x" * int((first - held()) * 2**20)]
time.sleep(wait)
start = time.monotonic()
while held() < last:
    time.sleep(0.05)
    due = min(first + rate * (time.monotonic() - start), last + 1)
    rows.append(b"x" * max(0, int((due - held()) * 2**20)))
time.sleep(3)
print(held())
