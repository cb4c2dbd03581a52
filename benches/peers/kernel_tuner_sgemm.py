"""The search of examples/tune in Kernel Tuner, with its defaults. It prints the winner.

usage: kernel_tuner_sgemm.py SOURCE SIDE [VARIANT...]

With variants, it times only those, at length, and prints each one's milliseconds.
"""
import sys
import warnings

import kernel_tuner
import numpy as np

warnings.simplefilter("ignore")
source, n = open(sys.argv[1]).read(), int(sys.argv[2])
index = np.arange(n)
a = np.outer(index % 5 + 1, index % 3).astype(np.float32)
b = np.outer(index % 4, index % 7 + 1).astype(np.float32)
space = {"GROUP_X": [8, 16], "GROUP_Y": [8, 16], "EACH_X": [2, 4, 8], "EACH_Y": [2, 4, 8], "DEPTH": [8, 16, 32]}


def tune(space, **more):
    results, _ = kernel_tuner.tune_kernel(
        "sgemm", source, (n, n), [np.zeros_like(a), a, b, np.int32(n)], space, lang="OpenCL", quiet=True,
        block_size_names=["GROUP_X", "GROUP_Y"], grid_div_x=["GROUP_X", "EACH_X"], grid_div_y=["GROUP_Y", "EACH_Y"],
        answer=[a @ b, None, None, None], **more)
    return min((row for row in results if isinstance(row.get("time"), float)), key=lambda row: row["time"])


if sys.argv[3:]:
    variants = [{name: [int(value)] for name, value in (word.split("=") for word in text.split())} for text in sys.argv[3:]]
    rounds = [[np.median(tune(variant, iterations=15)["times"]) for variant in variants] for _ in range(5)]
    print(*np.median(rounds, axis=0))
else:
    winner = tune(space)
    print("found:", " ".join(f"{name}={winner[name]}" for name in space))
