// The controls, and the slices through the current point.

const STEPS = 32; // along a slice
const OVERHANG = 0.12; // of an input's range, by which its axis goes on beyond the runs
const BUDGET = 30; // milliseconds of predicting, after which the rest waits for the next frame
const MOST_OPEN = 48; // panels that are shown at first
const work = new Float64Array(model.work);
const point = model.inputs.map((input) => input.start);
const withUnit = ({ name, unit }) => (unit ? `${name} (${unit})` : name);

// Every result at these inputs, by name. Those of the outputs are arrays.
function predict(values) {
  work.set(values);
  predictInto(work);
  const results = {};
  for (const [name, place] of Object.entries(model.places)) {
    const isOne = name === "outside" || name === "failure_probability";
    results[name] = isOne ? work[place] : work.slice(place, place + model.outputs.length);
  }
  return results;
}

// A slider or a menu, with the predictions along its input.
class Control {
  constructor(input, column) {
    Object.assign(this, { input, column, slice: [], isStale: true });
    const row = element(document.getElementById("controls"), "div", { class: "control" });
    element(row, "label", { for: `input-${column}` }, withUnit(input));
    this.varies = input.low < input.high;
    if (input.levels.length) this.addMenu(row);
    else this.addSlider(row);
    this.field.id = `input-${column}`;
    this.field.disabled = !this.varies;
    this.field.addEventListener("input", () => this.field.value !== "" && this.move(Number(this.field.value), this.field));
    this.field.addEventListener("change", () => this.show()); // so that an emptied field shows the value in use
    this.show();
  }

  addMenu(row) {
    const { levels } = this.input;
    this.field = element(row, "select");
    levels.forEach((level, at) => element(this.field, "option", { value: at }, level));
    this.axis = new Axis(-0.5, levels.length - 0.5, { labels: levels });
    this.steps = levels.map((_, at) => at);
  }

  addSlider(row) {
    const { low, high, is_logarithmic: logarithmic, is_whole: isWhole } = this.input;
    this.field = element(row, "input", { type: "number", step: isWhole ? 1 : "any" });
    if (!this.varies) return;
    // Most quantities that were never negative cannot be.
    const runs = new Axis(low, high, { logarithmic });
    const from = low >= 0 ? Math.max(runs.value(-OVERHANG), 0) : runs.value(-OVERHANG);
    const axis = (this.axis = new Axis(from, runs.value(1 + OVERHANG), { logarithmic }));
    this.steps = Array.from({ length: STEPS + 1 }, (_, at) => axis.value(at / STEPS));
    this.ends = [low, high];
    const style = `--from: ${100 * axis.share(low)}%; --to: ${100 * axis.share(high)}%`;
    this.slider = element(row, "input", { type: "range", min: 0, max: 1, step: "any", style, "aria-label": this.input.name });
    this.slider.addEventListener("input", () => this.pick(axis.value(Number(this.slider.value)), this.slider));
  }

  // A value that was pointed at is rounded to what can be pointed at.
  pick(value, source) {
    const { levels, is_whole: isWhole, low, high } = this.input;
    if (levels.length) return this.move(Math.min(Math.max(Math.round(value), 0), levels.length - 1));
    const step = (this.axis.logarithmic ? Math.min(value, high - low) : high - low) / 500;
    this.move(isWhole ? Math.round(value) : Number(written(value, step)), source);
  }

  move(value, source) {
    if (value === point[this.column]) return;
    point[this.column] = value;
    this.show(source);
    for (const other of controls) other.isStale ||= other !== this; // an input's own slice does not depend on it
    redraw();
  }

  show(except) {
    const value = point[this.column];
    if (this.field !== except) this.field.value = value;
    if (this.slider && this.slider !== except) this.slider.value = this.axis.share(value) || 0;
    this.slider?.setAttribute("aria-valuetext", value);
  }

  refresh() {
    this.slice = this.steps.map((at) => ({ at, ...predict(point.map((value, column) => (column === this.column ? at : value))) }));
    this.isStale = false;
  }
}

// One output, or one place on a curve, with a panel for each input. `read` takes its figures from a prediction.
class Section {
  constructor(title, range, read, isOpen) {
    Object.assign(this, { range, read, panels: [] });
    this.details = element(document.getElementById("results"), "details", isOpen ? { open: "" } : {});
    const summary = element(this.details, "summary");
    element(summary, "b", {}, title);
    const output = element(summary, "output");
    [this.place, this.value, this.interval] = ["span", "b", "span"].map((tag) => element(output, tag));
    this.details.addEventListener("toggle", redraw);
  }

  build() {
    const grid = element(this.details, "div", { class: "panels" });
    this.panels = moving.map((control) => new Chart(grid, withUnit(control.input), control.axis, (value) => control.pick(value)));
  }

  measure() {
    if (!this.details.open) return;
    if (!this.panels.length) this.build();
    for (const panel of this.panels) panel.measure();
  }

  draw(now) {
    const here = this.read(now), [low, high] = this.range(), spread = here.high - here.low;
    const step = Math.max(spread / 20, 1e-9 * (high - low)), size = Math.max(Math.abs(here.mean), 1e-3 * (high - low));
    const [mean, from, to] = [here.mean, here.low, here.high].map((value) => written(value, spread > 0 ? step : size / 1000));
    this.value.textContent = mean;
    this.interval.textContent = !here.hasBand ? "" : spread > 0 ? `95% from ${from} to ${to}` : spread === 0 ? "with no uncertainty" : "";
    if (!this.details.open) return;
    const slices = moving.map((control) => control.slice.map((each) => ({ at: each.at, ...this.read(each) })));
    const vertical = verticalAxis([low, high], [here, ...slices.flat()], here);
    moving.forEach((control, at) => {
      this.panels[at].figure.classList.toggle("stale", control.isStale);
      this.panels[at].draw(slices[at], { ...here, at: point[control.column] }, vertical, control.ends);
    });
  }
}

// A whole curve at the current point, above the slices of one place on it.
class CurveSection extends Section {
  constructor({ name, columns, places: index, along }, isOpen) {
    const { unit } = model.outputs[columns[0]];
    super(withUnit({ name, unit }), () => rangeOf([this.chosen.column]), (each) => figures(each, this.chosen.column), isOpen);
    this.places = columns.map((column, at) => ({ column, at: index ? index[at] : at })).sort((a, b) => a.at - b.at);
    this.chosen = this.places[this.places.length >> 1];
    const against = along ? ` against ${along},` : "";
    this.caption = index ? `The curve ${name}${against} at the current point` : `The outputs of ${name}, in their order`;
    this.wholeRange = rangeOf(columns);
  }

  build() {
    const places = this.places.map((place) => place.at), low = places[0], high = places.at(-1);
    const logarithmic = low > 0 && places[places.length >> 1] - low < (high - low) / 10; // if they crowd the low end
    const choose = (value) => {
      this.chosen = this.places.reduce((a, b) => (Math.abs(b.at - value) < Math.abs(a.at - value) ? b : a));
      redraw();
    };
    const caption = `${this.caption}. Pick a place to see its slices below.`;
    this.curve = new Chart(this.details, caption, new Axis(low, high, { logarithmic }), choose, "curve");
    super.build();
  }

  measure() {
    super.measure();
    if (this.details.open) this.curve.measure();
  }

  draw(now) {
    super.draw(now);
    this.place.textContent = `${model.outputs[this.chosen.column].name} = `;
    if (!this.details.open) return;
    const points = this.places.map(({ column, at }) => ({ at, ...figures(now, column) }));
    this.curve.draw(points, points[this.places.indexOf(this.chosen)], verticalAxis(this.wholeRange, points, points[0]));
  }
}

function figures({ mean, low = mean, high = mean, outside }, column) {
  return { mean: mean[column], low: low[column], high: high[column], outside, hasBand: low !== mean };
}

function rangeOf(columns) {
  const outputs = columns.map((column) => model.outputs[column]);
  return outputs.reduce(([low, high], each) => [Math.min(low, each.low), Math.max(high, each.high)], [Infinity, -Infinity]);
}

// It spans the runs, so that it holds still while an input moves. It grows in steps to hold the means within the runs.
function verticalAxis(range, points, here) {
  const isZoomed = document.getElementById("zoom").checked;
  const shown = points.filter((each) => !each.outside || here.outside).flatMap((each) => (isZoomed ? [each.low, each.high] : [each.mean]));
  let [low, high] = isZoomed ? [Infinity, -Infinity] : range;
  const step = isZoomed ? 0 : (high - low) / 4;
  for (const value of shown.filter(Number.isFinite)) {
    if (value < low - step / 5) low = step ? low - step * Math.ceil((low - value) / step) : value;
    if (value > high + step / 5) high = step ? high + step * Math.ceil((value - high) / step) : value;
  }
  if (low > high) [low, high] = range;
  const margin = 0.06 * (high - low) || 0.1 * Math.abs(high) || 1;
  return new Axis(low - margin, high + margin);
}

function makeSections() {
  const inCurves = new Set(model.curves.flatMap((curve) => curve.columns)), made = [];
  const isOpen = () => made.length === 0 || (made.length + 1) * moving.length <= MOST_OPEN;
  for (const curve of model.curves) made.push(new CurveSection(curve, isOpen()));
  model.outputs.forEach((output, column) => {
    if (!inCurves.has(column)) made.push(new Section(withUnit(output), () => rangeOf([column]), (each) => figures(each, column), isOpen()));
  });
  if ("failure_probability" in model.places) {
    const read = ({ failure_probability: mean, outside }) => ({ mean, low: mean, high: mean, outside });
    made.push(new Section("Chance that a run fails", () => [0, 1], read, isOpen()));
  }
  return made;
}

function showStatus(now) {
  const warnings = [];
  if (now.outside) warnings.push("This point lies outside the runs. The prediction is an extrapolation, and its interval is untested.");
  const lacking = model.outputs.filter((_, column) => now.output_failure_probability?.[column] > 0.5).map((output) => output.name);
  const isPartly = 0 < lacking.length && lacking.length < model.outputs.length;
  if (isPartly) warnings.push(`The simulator would probably fail to give ${lacking.join(", ")} here.`);
  else if (now.failure_probability > 0.5) warnings.push("The simulator would probably fail here, wholly or in part.");
  const status = document.getElementById("status"), text = warnings.join(" ") || "This point lies among the runs, or just beyond them.";
  if (status.textContent !== text) status.textContent = text;
  status.classList.toggle("warning", warnings.length > 0);
}

// The current point is always drawn. The slices of a large model take turns, and are dimmed until they are current.
function draw() {
  isDue = false;
  const start = performance.now(), now = predict(point);
  for (let left = moving.length; left > 0; left--) {
    const control = moving[(turn = (turn + 1) % moving.length)];
    if (control.isStale) control.refresh();
    if (performance.now() - start > BUDGET) break;
  }
  for (const section of sections) section.measure(); // all before any drawing, so that the page is laid out once
  for (const section of sections) section.draw(now);
  showStatus(now);
  if (moving.some((control) => control.isStale)) redraw();
}

function redraw() {
  if (!isDue) requestAnimationFrame(draw);
  isDue = true;
}

let isDue = false, turn = -1;
const controls = model.inputs.map((input, column) => new Control(input, column));
const moving = controls.filter((control) => control.varies);
const sections = makeSections();
document.getElementById("reset").addEventListener("click", () => controls.forEach((control) => control.move(control.input.start)));
document.getElementById("zoom").addEventListener("change", redraw);
window.addEventListener("resize", redraw);
draw();
