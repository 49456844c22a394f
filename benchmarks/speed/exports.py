"""How quick the exports of default emulators are, at 100 runs of 8 inputs: python -m benchmarks.speed.exports

It needs gcc, Chromium and the test extra. All times are processor time, and the least of several repeats, but for the
explorer's, which is the main thread's mean over many moves of a slider, with layout and painting.
"""

import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

import designs
import emulate
from benchmarks.common.peers import scikit_learn
from benchmarks.common.timing import processor_time
from benchmarks.common.unit_functions import water_flow

RUNS, INPUTS, MOVES = 100, 8, 30
DRIVER = """
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include "core.h"
int main(void) {
    static double points[200][CORE_INPUTS];
    double mean, sd;
    for (int i = 0; i < 200; i++) for (int j = 0; j < CORE_INPUTS; j++) points[i][j] = rand() / (double)RAND_MAX;
    for (int with_sd = 0; with_sd < 2; with_sd++) {
        double least = 1e9;
        for (int repeat = 0; repeat < 30; repeat++) {
            clock_t start = clock();
            for (int i = 0; i < 200; i++) core_predict(points[i], &mean, with_sd ? &sd : NULL);
            double seconds = (double)(clock() - start) / CLOCKS_PER_SEC / 200;
            if (seconds < least) least = seconds;
        }
        printf("%g\\n", least);
    }
}
"""
MOVE = """async (moves) => {
    const slider = document.querySelector("input[type=range]");
    for (let move = 0; move < moves; move++) {
        slider.value = 0.2 + (0.6 * move) / moves;
        slider.dispatchEvent(new Event("input"));
        while (isDue) await new Promise(requestAnimationFrame);
    }
}"""


def robot_arm(u):
    angles = np.cumsum(2 * np.pi * u[:, :4], axis=1)
    return np.abs((u[:, 4:] * np.exp(1j * angles)).sum(axis=1))


SIMULATORS = {
    "borehole": water_flow,
    "Sobol' g": lambda u: np.prod((np.abs(4 * u - 2) + np.arange(8)) / (1 + np.arange(8)), axis=1),
    "sum of sines": lambda u: np.sin(3 * u).sum(axis=1) + u[:, 0] * u[:, 1],
    "robot arm": robot_arm,
}


def from_c(emulator, folder):
    emulator.export(folder / "core.c")
    (folder / "main.c").write_text(DRIVER)
    subprocess.run(["gcc", "-O2", "main.c", "core.c", "-o", "main", "-lm"], cwd=folder, check=True)
    return map(float, subprocess.check_output([folder / "main"]).split())


def from_scikit_learn(x, y):
    predict, points = scikit_learn(x, y), np.random.default_rng(0).random((50, 1, INPUTS))
    return min(processor_time(lambda: [predict(point, sd=False) for point in points])[0] for _ in range(30)) / 50


def redraw(emulator, folder, browser):
    emulator.export(folder / "core.html")
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    page.goto((folder / "core.html").as_uri())
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    spent = []
    for _ in range(2):  # the first round lets the browser compile
        page.evaluate(MOVE, MOVES)
        spent += [m["value"] for m in session.send("Performance.getMetrics")["metrics"] if m["name"] == "TaskDuration"]
    page.close()
    return (spent[1] - spent[0]) / MOVES


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    x, rows = designs.maxpro(INPUTS, RUNS), {}
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, simulator in SIMULATORS.items():
            emulator = emulate.fit(x, simulator(x))
            (mean, both), peer = from_c(emulator, Path(scratch)), from_scikit_learn(x, simulator(x))
            rows[name] = 1e6 * mean, 1e6 * both, 1e6 * peer, peer / mean, 1e3 * redraw(emulator, Path(scratch), browser)
    columns = ["mean in C (us)", "with sd (us)", "scikit-learn (us)", "ratio", "explorer (ms)"]
    print(pd.DataFrame(rows.values(), list(rows), columns).round(1).to_string())
