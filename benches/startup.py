"""Times start-up on one driver, and prints a Markdown table. See scripts/bench.

usage: startup.py CONTESTANTS_FOLDER DARKTABLE_KERNELS

Each contestant has a home folder of its own, with the driver's cache in `driver`.
"""
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILT, KERNELS = map(Path, sys.argv[1:])
PYTHON = os.environ.get("PYOPENCL_PYTHON", "/usr/bin/python3")
ROUNDS = int(os.environ.get("ROUNDS", 7))
TINY = """kernel void zero(global float *grid, int width, int height)
{ grid[get_global_id(1) * width + get_global_id(0)] = 0; }
"""


def run(command, home):
    """Milliseconds for the process and after the context exists, and peak MiB."""
    home.mkdir(exist_ok=True)
    caches = dict.fromkeys(["POCL_CACHE_DIR", "MESA_SHADER_CACHE_DIR", "CUDA_CACHE_PATH"], str(home / "driver"))
    variables = {name: value for name, value in os.environ.items() if not name.startswith("OCLKIT_")}
    variables |= caches | {"HOME": str(home), "XDG_CACHE_HOME": str(home / "cache")}
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        child = subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=errors, text=True)
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        whole = (time.perf_counter() - start) * 1e3
        errors.seek(0)
        assert status == 0, f"{command[:2]} failed: {errors.read().decode()[-2000:]}"
    is_command = Path(command[0]).name == "oclkit"
    return whole, None if is_command else float(output), usage.ru_maxrss / 1024


def measure(corpus, files, homes):
    def job(name, mode, home=None, used=len(files)):
        """A contestant's command line and its home."""
        if name == "command":
            command = [BUILT / "oclkit", "build", *mode.split(), "--options=-w", "-I", KERNELS, *files]
        else:
            programs = {"library": [BUILT / "startup"], "pyopencl": [PYTHON, Path(__file__).parent / "peers/py_opencl.py"]}
            command = [*programs.get(name, [BUILT / name]), mode, str(used), KERNELS, *files]
        return command, homes / (home or name)

    def case(title, rounds, jobs, remove=None):
        """Runs the jobs in turn, round after round, each time without `remove` in its home."""
        results = {label: [] for label in jobs}
        for _ in range(rounds):
            for label, (command, home) in jobs.items():
                if remove is not None:
                    shutil.rmtree(home / remove, ignore_errors=True)
                results[label].append(run(command, home))
        for label, rows in results.items():
            cells = ["" if column[0] is None else f"{statistics.median(column):,.1f}" for column in zip(*rows)]
            print(f"| {corpus} | {title} | {label} | {' | '.join(cells)} |", flush=True)

    many = len(files) > 1
    slow, quick = (1, ROUNDS) if many else (ROUNDS, 2 * ROUNDS - 1)
    plain = {"plain build": job("raw", "source")}
    ours = {"library": job("library", "build")}
    peers = {"Boost.Compute": job("boost", "build"), "PyOpenCL": job("pyopencl", "build")}
    parallel = {"library, workers": job("library", "workers", "workers")}
    case("first run", slow, plain | ours | (parallel if many else {}) | peers, remove="")
    # In Boost's home, the driver has generated the code for these binaries already.
    run(*job("raw", "save", "boost"))
    shutil.copytree(homes / "boost", homes / "binaries")
    binaries = {"raw binaries": job("raw", "load", "binaries")}
    shutil.copytree(homes / "library", homes / "native")
    case("making it native", 1, {"command": job("command", "--native", "native")})
    ours["command"] = job("command", "", "library")
    native = {"library, native": job("library", "build", "native")}
    stored = ours | native | binaries | peers
    for each in stored.values():
        run(*each)

    # Intel's runtime has no cache, so its plain build is as slow as the first time.
    case("later runs", quick if any((homes / "raw/driver").glob("*")) else slow, plain)
    case("later runs", quick, stored)
    if many:
        few = {"library": job("library", "build", used=3), "library, native": job("library", "build", "native", 3)}
        case("3 of 36 used", quick, few | {"Boost.Compute": job("boost", "build", used=3), "PyOpenCL": job("pyopencl", "build", used=3)})
        case("hits alone", quick, {"library": job("library", "declare"), "hashing the entries": job("library", "hash")})
    del stored["command"]
    case("driver's cache gone", slow, stored, remove="driver")


FIRST = ["bilateral.cl", "basic.cl", "sharpen.cl"]
darktable = [KERNELS / name for name in FIRST] + sorted(f for f in KERNELS.glob("*.cl") if f.name not in FIRST)

if __name__ == "__main__":
    print("| programs | case | contestant | process, ms | after the context, ms | peak MiB |\n|---|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        tiny = Path(folder, "tiny.cl")
        tiny.write_text(TINY)
        for corpus, files in {"darktable": darktable, "tiny": [tiny]}.items():
            if corpus in os.environ.get("CORPUS", corpus):
                Path(folder, corpus).mkdir()
                measure(corpus, files, Path(folder, corpus))
