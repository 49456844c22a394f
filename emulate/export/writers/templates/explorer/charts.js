// Axes and charts. They know nothing of emulators.

function element(parent, tag, attributes = {}, text = "") {
  const isSvg = tag === "svg" || parent instanceof SVGElement;
  const made = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return parent.appendChild(made);
}

// A number, with as many digits as it takes to show a change of `step`.
function written(value, step = Math.abs(value) / 1000) {
  if (!Number.isFinite(value)) return "unknown";
  if (Math.abs(value) <= step / 2) return "0";
  const power = (number) => Math.floor(Math.log10(Math.abs(number)) + 1e-9);
  const rounded = Number(value.toPrecision(Math.min(Math.max(power(value) - power(step) + 1, 1), 15)));
  return Math.abs(rounded) >= 1e6 || Math.abs(rounded) < 1e-3 ? rounded.toExponential().replace("+", "") : String(rounded);
}

// It maps values to shares of its length, from 0 to 1. With `labels`, the values are their positions.
class Axis {
  constructor(low, high, { logarithmic = false, labels = [] } = {}) {
    Object.assign(this, { low, high, logarithmic, labels });
  }
  share(value) {
    const { low, high } = this;
    return this.logarithmic ? Math.log(value / low) / Math.log(high / low) : (value - low) / (high - low);
  }
  value(share) {
    const { low, high } = this;
    return this.logarithmic ? low * (high / low) ** share : low + (high - low) * share;
  }
  // Pairs of a value and its text, for about `count` ticks.
  ticks(count) {
    const { low, high, labels } = this;
    if (labels.length) {
      const every = Math.ceil(labels.length / (count + 2)), most = Math.floor((8 * count * every) / labels.length);
      const shortened = (label) => (label.length > most ? label.slice(0, most - 1) + "…" : label);
      return labels.map((label, at) => [at, shortened(label)]).filter(([at]) => at % every === 0);
    }
    const byDecades = this.logarithmic && high / low >= 100;
    const [from, to] = byDecades ? [Math.log10(low), Math.log10(high)] : [low, high];
    const rough = (to - from) / count, unit = 10 ** Math.floor(Math.log10(rough));
    const step = byDecades ? Math.ceil(rough) : unit * (rough < 1.4 * unit ? 1 : rough < 3.2 * unit ? 2 : rough < 7 * unit ? 5 : 10);
    const first = Math.ceil(from / step), length = Math.floor(to / step) - first + 1;
    const places = Array.from({ length: length > 0 && length < 50 ? length : 0 }, (_, at) => (first + at) * step);
    return places.map((at) => (byDecades ? [10 ** at, written(10 ** at)] : [at, written(at, step)]));
  }
}

// A line with its band. Pressing or dragging in it calls `onPick` with the value there.
class Chart {
  static LEFT = 54;
  static RIGHT = 10;
  static TOP = 6;
  static BOTTOM = 18;
  static LETTER = 7; // the width of a digit

  constructor(parent, caption, axis, onPick, kind = "") {
    this.axis = axis;
    this.figure = element(parent, "figure", { class: kind });
    this.svg = element(this.figure, "svg", { role: "img", "aria-label": caption });
    element(this.figure, "figcaption", {}, caption);
    this.labels = element(this.svg, "g");
    this.frame = element(this.svg, "svg", { x: Chart.LEFT, y: Chart.TOP }); // it clips what is drawn in it
    const parts = ["beyond", "grid", "band", "ends", "here", "mean", "dot"];
    this.paths = Object.fromEntries(parts.map((part) => [part, element(this.frame, "path", { class: part })]));
    const pick = (event) => {
      const share = (event.clientX - this.svg.getBoundingClientRect().left - Chart.LEFT) / this.width;
      onPick(axis.value(Math.min(Math.max(share, 0), 1)));
    };
    this.svg.addEventListener("click", pick);
    this.svg.addEventListener("pointermove", (event) => event.buttons === 1 && pick(event));
  }

  measure() {
    this.width = this.svg.clientWidth - Chart.LEFT - Chart.RIGHT;
    this.height = this.svg.clientHeight - Chart.TOP - Chart.BOTTOM;
  }

  // Each of the `points` has a place `at`, a `mean`, `low` and `high`, and may be `outside`. `here` is marked.
  draw(points, here, vertical, ends = []) {
    const { axis, width, height } = this;
    if (!(width > 0)) return;
    const x = (value) => +(axis.share(value) * width).toFixed(1);
    const y = (value) => +(Math.min(Math.max(1 - vertical.share(value), -9), 9) * height).toFixed(1);
    const upright = (value) => `M${x(value)} 0V${height}`;
    const known = points.filter((point) => Number.isFinite(point.mean));
    const line = (key, list) => list.map((point) => `${x(point.at)} ${y(point[key])}`).join("L");
    const bar = (point, key) => `M${x(point.at - 0.25)} ${y(point[key])}H${x(point.at + 0.25)}`;
    const box = (point) => `${bar(point, "low")}V${y(point.high)}H${x(point.at - 0.25)}Z`;
    const edge = (at) => (at <= 0 ? 0 : at >= points.length ? width : (x(points[at - 1].at) + x(points[at].at)) / 2);
    const isStepped = axis.labels.length > 0;
    const shapes = {
      beyond: points.map((point, at) => (point.outside ? `M${edge(at)} 0H${edge(at + 1)}V${height}H${edge(at)}Z` : "")).join(""),
      band: isStepped ? known.map(box).join("") : known.length ? `M${line("high", known)}L${line("low", [...known].reverse())}Z` : "",
      mean: isStepped ? known.map((point) => bar(point, "mean")).join("") : known.length ? `M${line("mean", known)}` : "",
      ends: ends.map(upright).join(""),
      here: upright(here.at),
      dot: Number.isFinite(here.mean) ? `M${x(here.at)} ${y(here.mean)}h0` : "",
    };
    const layout = [width, height, vertical.low, vertical.high].join();
    if (layout !== this.layout) {
      this.layout = layout;
      this.frame.setAttribute("width", width);
      this.frame.setAttribute("height", height);
      this.labels.replaceChildren();
      const label = (left, top, anchor, text) => element(this.labels, "text", { x: left, y: top, "text-anchor": anchor }, text);
      const rows = vertical.ticks(height / 35);
      for (const [value, text] of rows) label(Chart.LEFT - 4, Chart.TOP + y(value) + 4, "end", text);
      let taken = -Infinity; // a label that would touch the one before it is left out
      for (const [value, text] of axis.ticks(Math.max(width / 55, 2.5))) {
        const half = (Chart.LETTER * text.length) / 2;
        if (x(value) - half < taken || x(value) + half > width + Chart.RIGHT) continue;
        label(Chart.LEFT + x(value), Chart.TOP + height + 13, "middle", text);
        taken = x(value) + half + Chart.LETTER / 2;
      }
      shapes.grid = `M0 0V${height}H${width}` + rows.map(([value]) => `M0 ${y(value)}H${width}`).join("");
    }
    for (const [part, shape] of Object.entries(shapes)) this.paths[part].setAttribute("d", shape);
  }
}
