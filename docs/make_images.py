"""Draw the manual's pictures: python docs/make_images.py. Those of web pages need Chromium on the PATH."""

import os
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
from PIL import Image

import designs
import emulate
from emulate import gp
from emulate.plotting import BAND, BLUE, GREY, INK, ORANGE, panels

FOLDER = Path(__file__).parent / "images"
GRID = np.linspace(0, 1, 301)[:, None]
RUNS = np.array([[0.1], [0.9], [0.5], [0.3], [0.7]])


def simulator(x):
    return 3 * x[:, 0] + np.sin(7 * x[:, 0])


def draw_fit(ax, title, x, length):
    """At a fixed length and variance, so that the panels differ in one thing only."""
    model = gp.Model(gp.Gaussian(length), integrate_variance=False)
    mean, variance = gp.Exact().posterior(model, x, simulator(x)[:, None]).predict(GRID)
    mean, reach = mean[:, 0], 1.96 * np.sqrt(variance)
    ax.fill_between(GRID[:, 0], mean - reach, mean + reach, color=BAND, label="95% interval")
    ax.plot(GRID, simulator(GRID), "--", color=GREY, label="simulator")
    ax.plot(GRID, mean, color=BLUE, label="emulator")
    ax.plot(x, simulator(x), "o", color=INK, label="runs")
    ax.set(title=title, xlabel="input")


def fits(cases):
    with panels(3, sharey=True) as (figure, axes):
        for ax, case in zip(axes, cases, strict=True):
            draw_fit(ax, *case)
        axes[0].set_ylabel("output")
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def parts():
    x = np.linspace(0, 1, 7)[:, None]
    regression, residual = emulate.fit(x, simulator(x), kernel="gaussian", trend="linear").parts(GRID)
    curves = {"Regression part": regression, "+ residual part": residual, "= emulator": regression + residual}
    left_over = simulator(x) - np.interp(x[:, 0], GRID[:, 0], regression)
    with panels(3, sharey=True) as (figure, axes):
        for ax, (title, curve) in zip(axes, curves.items(), strict=True):
            ax.plot(GRID, curve, color=BLUE if ax is axes[2] else ORANGE)
            ax.plot(x, left_over if curve is residual else simulator(x), "o", color=INK)
            ax.set(title=title, xlabel="input")
        axes[0].set_ylabel("output")
    return figure


def overconfident():
    """An emulator that is made to be smooth, of a simulator with a ripple that its runs are too far apart to show."""

    def rippled(x):
        return simulator(x) + 2 * x[:, 1] ** 2 + 0.05 * np.sin(40 * x[:, 0] + 25 * x[:, 1])

    x = designs.maximin(2, 20)
    check = designs.validation(2, x, 30)
    emulator = emulate.fit(x, rippled(x), kernel="matern52", lengths=[0.6, 2.0])
    return emulate.validate(emulator, check, rippled(check)).plot()


def photograph(page, path, height):
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--hide-scrollbars", f"--window-size=1000,{height}"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = ["chromium", *flags, f"--user-data-dir={page.parent}/browser", f"--screenshot={path}", page.as_uri()]
    subprocess.run(command, check=True, capture_output=True)


def photograph_report(path):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["emulate", "demo", folder], check=True, capture_output=True)
        photograph(Path(folder, "report.html"), path, 1260)


def photograph_explorer(path):
    """Of a shaker table's response near resonance, from so few runs that the intervals show."""
    space = {"frequency": (5.0, 40.0), "mount": ["rubber", "felt", "spring"]}
    x = designs.maxpro(space, 21)
    ratio, damping = x.frequency / 20, x.mount.map({"rubber": 0.3, "felt": 0.45, "spring": 0.2}).astype(float)
    y = {"amplitude": 1 / np.hypot(1 - ratio**2, 2 * damping * ratio)}
    y["lag"] = np.degrees(np.arctan2(2 * damping * ratio, 1 - ratio**2))
    units = {"frequency": "Hz", "amplitude": "mm", "lag": "degrees"}
    with tempfile.TemporaryDirectory() as folder:
        emulate.validate(emulate.fit(x, y, space=space, units=units)).repaired().export(Path(folder, "shaker.html"))
        photograph(Path(folder, "shaker.html"), path, 770)


if __name__ == "__main__":
    warnings.simplefilter("ignore", emulate.EmulatorWarning)
    figures = {
        "runs": fits([(f"{count} runs", RUNS[:count], 0.22) for count in (2, 3, 5)]),
        "lengths": fits([(f"Length {length}", RUNS, length) for length in (0.05, 0.22, 0.6)]),
        "parts": parts(),
        "overconfident": overconfident(),
    }
    for name, figure in figures.items():
        figure.savefig(FOLDER / f"{name}.png")
    photograph_report(FOLDER / "report.png")
    photograph_explorer(FOLDER / "explorer.png")
    for path in FOLDER.glob("*.png"):
        Image.open(path).convert("RGB").quantize().save(path, optimize=True)
