"""Compares real applications' results with and without `oclkit run`. `scripts/test-run` starts this.

Each application is a function that runs it through a `Pass` and returns its results by name.
"""

import argparse
import glob
import hashlib
import itertools
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TOOLS = Path(os.environ["TOOLS"])
SEED = 1


class Pass:
    """One way of running an application: plain, a miss or a hit."""

    def __init__(self, name, scratch):
        self.is_plain = name == "plain"
        self.hits = self.misses = 0
        # A new home empties the application's own cache, so that it builds from source again.
        self.home = scratch / "home"
        shutil.rmtree(self.home, ignore_errors=True)
        self.home.mkdir()
        self.env = {
            **{name: value for name, value in os.environ.items() if not name.startswith("XDG_")},
            "HOME": str(self.home),
            "XDG_CACHE_HOME": str(self.home / "cache"),
            "XDG_DATA_HOME": str(self.home / "data"),
            "POCL_CACHE_DIR": str(scratch / ("pocl-plain" if self.is_plain else "pocl")),
            "OCLKIT_CACHE_DIR": str(scratch / "oclkit"),
            "OCLKIT_LOG": "debug",
        }

    def run(self, *command, must_pass=True, folder=None, **variables):
        """Returns the exit code and the standard output."""
        prefix = [] if self.is_plain else [os.environ["OCLKIT"], "run", "--"]
        done = subprocess.run(
            [*prefix, *command], env=self.env | variables, cwd=folder or self.home, timeout=4 * 3600,
            stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        if must_pass and done.returncode or "panicked" in done.stderr:
            sys.exit(f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}")
        self.hits += done.stderr.count("is a hit")
        self.misses += done.stderr.count("is a miss")
        return done.returncode, done.stdout


def sample(items, size):
    items = sorted(items)
    return items if size is None else sorted(random.Random(SEED).sample(items, min(size, len(items))))


def ffmpeg(run, size, **variables):
    filters = "avgblur_opencl=3,unsharp_opencl,sobel_opencl,transpose_opencl"
    _, frames = run.run(
        "ffmpeg", "-v", "error", "-init_hw_device", "opencl=cl:0.0", "-filter_hw_device", "cl",
        "-f", "lavfi", "-i", "testsrc2=size=320x240:duration=0.2",
        "-vf", f"format=yuv420p,hwupload,{filters},hwdownload,format=yuv420p", "-f", "framemd5", "-",
        **variables)
    return dict(enumerate(line for line in frames.splitlines() if not line.startswith("#")))


def cuda_loader(run, size):
    """ffmpeg under the CUDA toolkit's loader, which ignores layers."""
    [folder] = TOOLS.glob("cuda-loader/targets/*/lib")
    [driver] = Path(os.environ["OCL_ICD_VENDORS"]).glob("*.icd")
    return ffmpeg(run, size, LD_LIBRARY_PATH=str(folder), OCL_ICD_FILENAMES=driver.read_text().strip())


def khronos_loader(run, size):
    """ffmpeg under Khronos's loader. Intel's build of it needs Intel's math libraries."""
    shutil.copy(TOOLS / "khronos-loader/libOpenCL.so.1", run.home)
    for pattern in "libsvml*", "libirng*", "libimf*", "libintlc*":
        for library in (TOOLS / "intel/lib").glob(pattern):
            (run.home / library.name).symlink_to(library)
    return ffmpeg(run, size, LD_LIBRARY_PATH=str(run.home))


def darktable(run, size):
    run.run("ffmpeg", "-f", "lavfi", "-i", "testsrc2=size=320x240", "-frames", "1", "in.png")
    # It turns a CPU device off when it first sees one, in the eighth of the device's settings.
    run.run("darktable-cltest", must_pass=False)
    settings = run.home / ".config/darktable/darktablerc"
    settings.write_text(re.sub(r"(cldevice_\w+=(?:\S+ ){7})1", r"\g<1>0", settings.read_text()))
    # Without the setting it would drop a slow device. PoCL 3.1 cannot read its quoted -I, and
    # finds the headers only in the working folder.
    _, log = run.run("darktable-cli", run.home / "in.png", run.home / "out.ppm", "--core", "-d", "perf",
                     "--conf", "opencl=TRUE", folder="/usr/share/darktable/kernels")
    on_device = re.findall(r"processed `(.*)' on GPU", log)
    assert on_device, log
    image = hashlib.sha256((run.home / "out.ppm").read_bytes()).hexdigest()
    return {"image": image, "modules": on_device}


def clpeak(run, size):
    _, report = run.run("clpeak", *(["--compute-sp", "--kernel-latency"] if size else []))
    assert "float16" in report, report
    return {"report without its figures": re.sub(r"[0-9]+\.[0-9]+", "", report)}


def hashcat(run, size):
    options = ["-m", "0", "-D", "1", "--force", "--quiet"]
    _, benchmark = run.run("hashcat", "-b", *options)
    # The benchmark checks its kernels against a known hash. This finds a text that we have hashed.
    _, found = run.run("hashcat", "-O", "-a", "3", *options, hashlib.md5(b"kit").hexdigest(), "?l?l?l")
    assert "H/s" in benchmark and ":kit" in found, benchmark + found
    return {"found": found}


def pyopencl(run, size):
    pytest = [TOOLS / "pyopencl/bin/python", "-m", "pytest", "-p", "no:cacheprovider", "--rootdir", "."]
    # Its own cache would stand between most of its builds and the driver.
    variables = {"PYOPENCL_NO_CACHE": "1", "PYOPENCL_TEST": "0", "PYTHONHASHSEED": "0"}
    shutil.copytree(TOOLS / "pyopencl/test", run.home, dirs_exist_ok=True)
    _, listed = run.run(*pytest, "--collect-only", "-q", must_pass=False, **variables)
    # Each name ends in the device's, which holds an address.
    names = {line.split("[")[0] for line in listed.splitlines() if "::" in line}
    # The tests of the API itself always run. The others try its arrays and algorithms.
    api = sorted(name for name in names if name.startswith("test_wrapper.py"))
    chosen, results = api + sample(names - set(api), size), {}
    for _, tests in itertools.groupby(chosen, key=lambda name: name.split("::")[0]):
        # Without -s, pytest would swallow the layer's log.
        _, report = run.run(*pytest, "-sq", "-rA", "--tb=no", *tests, must_pass=False, **variables)
        outcomes = re.findall(r"^(PASSED|FAILED|ERROR|XFAIL|XPASS) (\S+?::\w+)", report, re.MULTILINE)
        assert "test summary" in report, report
        for outcome, name in outcomes:
            results.setdefault(name, []).append(outcome)
    return results


def piglit(run, size):
    [root] = glob.glob("/usr/lib/*/piglit")
    api = [[path] for path in sorted(glob.glob(f"{root}/bin/cl-*")) if "tester" not in path]
    files = Path(root).glob("*tests/cl/**/*")
    programs = [str(path) for path in files if path.suffix in (".cl", ".program_test")]
    results = {}
    for test in api + [[f"{root}/bin/cl-program-tester", path] for path in sample(programs, size)]:
        code, report = run.run("timeout", "300", *test, must_pass=False, PIGLIT_SOURCE_DIR=root)
        results[test[-1]] = code, re.findall(r"^PIGLIT: .*", report, re.MULTILINE)
    return results


def cpu_time():
    return os.times().children_user + os.times().children_system


def compare(application, size):
    """Prints a line for each pass, and one for each result that differs from the plain one."""
    is_same = True
    with tempfile.TemporaryDirectory() as scratch:
        for name in "plain", "miss", "hit":
            run, started = Pass(name, Path(scratch)), cpu_time()
            results = application(run, size)
            if run.is_plain:
                plain = results
            differing = [key for key in plain | results if plain.get(key) != results.get(key)]
            print(f"{application.__name__:14} {name:5} {cpu_time() - started:7.1f} s of CPU"
                  f"  {len(results)} results, {len(differing)} differ; {run.hits} hits, {run.misses} misses")
            for key in differing:
                print(f"    {key}: {results.get(key)}, but plain {plain.get(key)}")
            if application is piglit:
                # A hit can spare a test a fault of the driver's, and passing is no failure.
                differing = [key for key in differing if not (plain[key][0] != 0 and results[key][0] == 0)]
            is_same &= bool(results) and not differing and (name != "hit" or run.hits > 0)
            sys.stdout.flush()
    return is_same


APPLICATIONS = {it.__name__: it for it in [ffmpeg, cuda_loader, khronos_loader, clpeak, hashcat, darktable, piglit, pyopencl]}

parser = argparse.ArgumentParser()
parser.add_argument("--sample", type=int)
parser.add_argument("applications", nargs="*", default=list(APPLICATIONS))
arguments = parser.parse_args()
sys.exit(not all([compare(APPLICATIONS[name], arguments.sample) for name in arguments.applications]))
