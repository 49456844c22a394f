import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import emulate
from emulate.study.joining import curves_from_long

SETTLED = (
    "() => new Promise((done) => { const check = () => (isDue ? requestAnimationFrame(check) : done()); check(); })"
)


@pytest.fixture(scope="module")
def page(browser):
    return browser.new_page(offline=True)


@pytest.fixture
def explore(page):
    """Opens a model's explorer. A script's error, a dialog or any request for another file fails the test."""
    trouble = []
    listeners = {
        "pageerror": lambda error: trouble.append(error),
        "console": lambda message: trouble.append(message.text),
        "dialog": lambda dialog: trouble.append(dialog.dismiss()),
        "request": lambda request: request.url.endswith("core.html") or trouble.append(request.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)

    def open_for(model, width=1200):
        model.export("core.html")
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(Path("core.html").resolve().as_uri())
        page.evaluate(SETTLED)
        return page

    yield open_for
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert not trouble


def shown(page, model):
    """The inputs in the fields, and the first output's mean, low and high as they are written."""
    page.evaluate(SETTLED)
    values = np.array([[float(page.input_value(f"#input-{at}")) for at in range(len(model.inputs))]])
    written = " ".join(page.locator("output").first.locator("b, span:last-child").all_text_contents())
    return model.encoding.labelled(values), [float(text) for text in re.findall(r"-?\d+\.\d+", written)]


@pytest.mark.parametrize(
    "kind", ["jump", "aligned_curve", "failed_runs", "vecchia", "toolbox_kernel", "classifier_three"]
)
def test_the_browser_computes_the_prediction(kind, stored, points, agree, explore):
    model = stored(kind)
    rows = explore(model).evaluate(
        "(points) => points.map((at) => Object.entries(predict(at)).map(([name, x]) => [name, x.length ? [...x] : x]))",
        (values := points(model)).tolist(),
    )
    agree({name: np.array([dict(row)[name] for row in rows]) for name, _ in rows[0]}, model, values)


def test_moving_a_slider_or_a_menu_moves_the_prediction(stored, explore):
    page = explore(model := stored("mixed_inputs"))
    slices, (start, _) = page.locator("path.mean"), shown(page, model)
    before = [each.get_attribute("d") for each in slices.all()]
    box = page.locator("input[type=range]").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + box["height"] / 2)
    page.mouse.up()
    page.get_by_label("metal", exact=True).first.select_option(label="tin")
    x, figures = shown(page, model)
    assert x.a[0] < start.a[0] / 2 and x.metal[0] == "tin"
    prediction = model.predict(x)
    np.testing.assert_allclose(
        figures, np.ravel([prediction.mean, *prediction.interval()]), atol=0.2 * prediction.sd[0]
    )
    assert len(before) == 5 and all(
        each.get_attribute("d") != old for each, old in zip(slices.all(), before, strict=True)
    )
    page.click("#reset")
    assert shown(page, model)[0].equals(start)


def test_a_slice_is_drawn_where_the_prediction_lies(stored, explore):
    page = explore(model := stored("textbook"))
    x = shown(page, model)[0]
    corners = np.array(re.findall(r"(-?[\d.]+) (-?[\d.]+)", page.locator("path.mean").first.get_attribute("d")), float)
    ends = [float(place) for place in re.findall(r"M([\d.]+)", page.locator("path.ends").first.get_attribute("d"))]
    low, high = model.runs.x.a.min(), model.runs.x.a.max()
    along = low + (corners[:, 0] - ends[0]) / (ends[1] - ends[0]) * (high - low)
    assert np.corrcoef(model.mean({"a": along, "b": np.full(len(along), x.b[0])}), corners[:, 1])[0, 1] < -0.9999


def test_it_warns_beyond_the_runs_and_where_they_fail(stored, explore):
    page = explore(stored("failed_runs"))
    assert "among the runs" in page.inner_text("#status") and "NOT VALIDATED" in page.inner_text(".decision")
    assert page.locator("path.beyond").first.get_attribute("d")
    page.fill("#input-0", "1.1")
    page.evaluate(SETTLED)
    assert re.search("outside the runs.*probably fail", page.inner_text("#status"))


def test_it_names_the_outputs_that_a_run_would_lack(gappy, explore):
    page = explore(gappy)
    page.fill("#input-0", "0.9")
    page.fill("#input-1", "0.2")
    page.evaluate(SETTLED)
    assert page.inner_text("#status") == "The simulator would probably fail to give left here."


def test_it_shows_the_decision(stored, explore):
    record = stored("validated").validation
    text = explore(stored("validated")).inner_text(".decision")
    assert text.startswith(record.decision.upper()) and record.reason in text


def test_a_curve_is_drawn_as_one_and_a_place_on_it_can_be_picked(stored, explore):
    page = explore(model := stored("field"))
    assert page.locator("details").count() == 1
    assert page.locator(".curve path.mean").get_attribute("d").count("L") == len(model.outputs) - 1
    page.locator(".curve > svg").click(position={"x": 56, "y": 50})
    x, figures = shown(page, model)
    assert page.inner_text("output").startswith("t_1 =")
    assert figures[0] == pytest.approx(model.mean(x).t_1[0], rel=1e-2)


def test_a_curve_from_a_long_table_says_what_it_runs_along(explore):
    x = pd.DataFrame({"run": range(6), "rate": np.linspace(1, 2, 6)})
    long = x.merge(pd.DataFrame({"time": range(14)}), how="cross")
    table = curves_from_long(long.assign(heat=np.sin(long["rate"] * long["time"] / 9)), "time").table
    model = emulate.fit(table[["rate"]], table.filter(like="heat_"), kernel="matern52", layout="field")
    assert "The curve heat against time" in explore(model).inner_text(".curve")


def test_names_stay_text_and_fit_a_narrow_screen(awkward, explore):
    page = explore(awkward, width=360)
    assert page.locator("img").count() == 0 and page.locator("script").count() == 1
    assert page.locator(".control label").nth(3).text_content() == awkward.inputs[3]
    assert page.locator("option").all_text_contents() == list(awkward.encoding.levels[awkward.inputs[3]])
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
