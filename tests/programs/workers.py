"""A parent with workers. With `one`, the last of four leaks so many kB a second; with `many`, a new one holds that much."""
import os
import sys
import time

mode, size = sys.argv[1], int(sys.argv[2]) * 1000


def start_worker(leak, held):
    if os.fork() == 0:
        rows = [b"x" * held]
        while True:
            time.sleep(0.25)
            rows.append(b"x" * (leak // 4))


for number in range(4):
    start_worker(size if mode == "one" and number == 3 else 0, 0)
while True:
    time.sleep(1)
    if mode == "many":
        start_worker(0, size)
