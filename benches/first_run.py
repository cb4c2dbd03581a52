"""Times first runs with workers beside a serial plain build, and prints a Markdown table.
See scripts/bench.

usage: first_run.py CONTESTANTS_FOLDER DARKTABLE_KERNELS
"""
import os
import shutil
import statistics
import tempfile
from pathlib import Path

from startup import BUILT, KERNELS, TINY, darktable, run

ROUNDS = int(os.environ.get("ROUNDS", 3))
SMALL = """kernel void k(global float *x, int n) {{
    for (int i = 0; i < n; i++) x[get_global_id(0)] = sin(x[i]) * {0}.5f + sqrt(x[i + {0}]);
}}
"""


def compare(title, contestants, remove=""):
    """Each contestant is a program, a mode, files, and how many of them are used."""
    if not any(word in title for word in os.environ.get("CASES", "").split(",")):
        return
    results = {label: [] for label in contestants}
    for _ in range(ROUNDS):
        for label, (program, mode, files, used) in contestants.items():
            command = [BUILT / program, mode, str(used), KERNELS, *files]
            if program == "oclkit":
                command = [BUILT / program, mode, "--options=-w", "-I", KERNELS, *files]
            home = folder / label
            if remove and not results[label]:
                run(command, home)
            shutil.rmtree(home / remove, ignore_errors=True)
            results[label].append(run(command, home))
    medians = {label: [statistics.median(row[i] for row in rows) for i in (0, 2)] for label, rows in results.items()}
    first = next(iter(medians.values()))[0]
    for label, (time, memory) in medians.items():
        print(f"| {title} | {label} | {time:,.0f} | {first / time:.2f}x | {memory:,.0f} |", flush=True)


def everything(files):
    modes = {"plain build": ("raw", "source"), "workers": ("startup", "workers"), "command": ("oclkit", "build")}
    return {label: (*mode, files, len(files)) for label, mode in modes.items()}


print("| case | contestant | process, ms | faster than the first | peak MiB |\n|---|---|--:|--:|--:|")
with tempfile.TemporaryDirectory() as folder:
    folder = Path(folder)
    small = [folder / f"{number}.cl" for number in range(50)]
    for number, file in enumerate(small):
        file.write_text(SMALL.format(number) if number else TINY)
    compare("darktable", everything(darktable))
    compare("50 small", everything(small))
    compare("2 small", everything(small[:2]))
    compare("1 small", everything(small[:1]))
    compare("3 of 36", {"those 3 alone": ("startup", "build", darktable[:3], 3), "all declared": ("startup", "background", darktable, 3)})
    compare("new container", {"Boost.Compute": ("boost", "build", darktable, 36), "library": ("startup", "build", darktable, 36)}, "driver")
