"""Times `oclkit run` beside the plain program. `scripts/bench-run` starts this.

The contenders take turns, and each figure is the median of its turns.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from statistics import median

RUN = [os.environ["OCLKIT"], "run"]
FFMPEG = [
    "ffmpeg", "-v", "error", "-init_hw_device", "opencl=cl:0.0", "-filter_hw_device", "cl",
    "-f", "lavfi", "-i", "testsrc2=size=320x240:duration=0.2", "-vf",
    "format=yuv420p,hwupload,avgblur_opencl=3,unsharp_opencl,sobel_opencl,transpose_opencl,"
    "hwdownload,format=yuv420p", "-f", "null", "-"]


def run(command, home, **variables):
    """Returns the seconds that it took, and all that it printed. Every cache is under `home`."""
    env = os.environ | {"XDG_CACHE_HOME": home, "CUDA_CACHE_PATH": f"{home}/cuda"} | variables
    started = time.perf_counter()
    done = subprocess.run(command, env=env, check=True, capture_output=True, text=True)
    return time.perf_counter() - started, done.stdout + done.stderr


def race(title, unit, turns, **contenders):
    """Prints each contender's figure, and its ratio to the first one's."""
    figures = {name: [] for name in contenders}
    for _ in range(turns):
        for name, measure in contenders.items():
            figures[name].append(measure())
    print(title)
    medians = {name: median(own) for name, own in figures.items()}
    for name, figure in medians.items():
        print(f"  {name:10} {figure:9.1f} {unit}  {figure / next(iter(medians.values())):.3f}", flush=True)


def first(home):
    def cold(command):
        return 1e3 * run(command, tempfile.mkdtemp(dir=home))[0]

    race("ffmpeg, every cache empty", "ms", 5,
         plain=lambda: cold(FFMPEG), layer=lambda: cold([*RUN, *FFMPEG]))


def second(home):
    def building(**variables):
        _, table = run([*RUN, "--profile", *FFMPEG], home, **variables)
        figure, unit = re.search(r"building: (\S+) (\w+)", table).groups()
        return float(figure) * {"s": 1e3, "ms": 1, "us": 1e-3}[unit]

    for command in FFMPEG, [*RUN, *FFMPEG]:
        run(command, home)
    race("ffmpeg, second start", "ms", 7,
         plain=lambda: 1e3 * run(FFMPEG, home)[0], layer=lambda: 1e3 * run([*RUN, *FFMPEG], home)[0])
    # With its cache off, the layer only times the driver.
    race("ffmpeg, second start, building", "ms", 7,
         plain=lambda: building(OCLKIT_CACHE="off"), layer=building)


def launch(home):
    program = f"{home}/launch"
    subprocess.run(["cc", "-O2", "benches/run_launch.c", "-o", program, "-l:libOpenCL.so.1"], check=True)

    # On one core. With more, where the driver's threads happen to run changes a figure twofold.
    def timer(*command):
        return lambda: float(run(["taskset", "-c", "0", *command], home)[1].split()[0])

    race("a launch", "ns", 15, plain=timer(program), layer=timer(*RUN, program))
    race("a profiled launch", "ns", 15, event=timer(program, "event"), timed=timer(program, "timed"),
         layer=timer(*RUN, "--profile", program))


for part in sys.argv[1:] or ["first", "second", "launch"]:
    with tempfile.TemporaryDirectory() as scratch:
        {"first": first, "second": second, "launch": launch}[part](scratch)
