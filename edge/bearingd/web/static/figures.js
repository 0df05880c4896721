// Turns the numbers of web/curves.py, trends.py and capture_views.py into Plotly's traces and layouts.
// A figure returns [traces, layout], a sentence if there is nothing to draw, or null if it should be left out.
"use strict";

const Figures = (() => {
  const NOTABLE_DB = 6; // one band of a sound machine wanders by half of this
  const SNAP_PX = 6; // a pointer this near a peak is on it
  const LOW_ORDERS = 12.5;
  const CURSOR_HARMONICS = 20;
  const WATERFALL_OVERLAP = 3; // the tallest peak spans this many rows
  const UNWATCHED = { sensor_fault: "sensor fault", no_data: "no data", offline: "gateway off", unwatched: "not judged" };
  const LINE_STYLES = [["line", "solid"], ["second", "5px,2px"], ["third", "2px,2px"], ["soft", "7px,2px,2px,2px"]];

  const css = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

  // Plotly reads tags and entities in every label, so what a user typed is escaped on its way in.
  const text = (words) => String(words).replace(/[&<>]/g, (sign) => ({ "&": "&amp;", "<": "&lt;", ">": "&gt;" })[sign]);
  const wrapped = (words) => (words.match(/\S.{0,44}(?=\s|$)|\S{45}/g) ?? []).map(text).join("<br>");

  const axis = (more) => ({
    gridcolor: css("grid"), linecolor: css("rule"), zeroline: false, automargin: true, exponentformat: "none", ...more,
  });
  const xAxis = (title, more) => axis({ title: { text: title, standoff: 4 }, showline: true, ...more });
  const yAxis = (more) => axis({ fixedrange: true, ...more });
  const line = (colour, width, more) => ({ mode: "lines", line: { color: css(colour), width, ...more } });
  const label = (words, colour, more) => ({ text: words, showarrow: false, font: { color: css(colour) }, ...more });
  const upright = (x, colour, width, dash) => ({
    type: "line", layer: "below", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color: css(colour), width, dash },
  });
  const shaded = (x0, x1, colour) => ({ ...upright(x0, colour, 0), type: "rect", x1, fillcolor: css(colour), opacity: 0.14 });
  const kilohertz = (hz) => +(hz / 1000).toFixed(1);

  // Plotly has no time zones: it is given the wall time to show.
  const wallTime = (time, local) => new Date((time - (local ? new Date(time * 1000).getTimezoneOffset() * 60 : 0)) * 1000).toISOString();
  const shortDate = (time, local) => wallTime(time, local).slice(0, 16).replace("T", " ");

  // What all trends share, so that they line up. A recording without a date counts from its start.
  function timeFrame({ times, dated, unwatched }, { local, zoom }) {
    const first = Math.min(times[0], unwatched[0]?.[0] ?? Infinity);
    const last = times.at(-1);
    const [unit, size] = [["days", 86400], ["hours", 3600], ["minutes", 60], ["seconds", 1]]
      .find(([, seconds]) => last >= 3 * seconds || seconds === 1);
    const at = (time) => (dated ? wallTime(time, local).slice(0, -1) : time / size);
    const pad = (last - first) / 80 || 10;
    const range = zoom ?? [at(first - pad), at(last + pad)];
    const bounds = range.map((end) => (dated ? end.replace(" ", "T") : end)); // ISO times compare as text
    const title = dated ? (local ? "" : "UTC") : `${unit} from the start`;
    return {
      at,
      x: times.map(at),
      isBefore: (x) => x < bounds[0],
      isAfter: (x) => x > bounds[1],
      xaxis: (titled) => xAxis(titled ? title : "", { range, type: dated ? "date" : "linear" }),
      shapes: unwatched.map(([start, end]) => shaded(at(start), at(end), "blind")),
      share: (start, end) => (end - start) / (last - first),
    };
  }

  // A point between two gaps has no line to be seen by, and gets a dot.
  function series(x, y, colour, more) {
    const alone = y.map((value, i) => (value !== null && (y[i - 1] ?? null) === null && (y[i + 1] ?? null) === null ? 5 : 0));
    const trace = { x, y, ...line(colour, 1.6, more) };
    return alone.some(Boolean) ? { ...trace, mode: "lines+markers", marker: { size: alone, opacity: 1, line: { width: 0 } } } : trace;
  }

  function limitLines([warning, alarm], format) {
    const limits = [["Warning", warning, "warning", "dot"], ["Alarm", alarm, "alarm", "dash"]];
    return {
      shapes: limits.map(([, y, colour, dash]) => ({
        type: "line", layer: "above", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line: { color: css(colour), width: 1.3, dash },
      })),
      annotations: limits.map(([name, y, colour]) =>
        label(`${name} ${format(y)}`, colour, { xref: "paper", x: 0, xanchor: "left", y, yanchor: "bottom" })),
    };
  }

  function eventMark({ kind, to }) {
    const raised = { alarm: ["x", "alarm", 12], warning: ["triangle-up", "warning", 13] }[to];
    if (["condition", "finding"].includes(kind)) return [...(raised ?? ["circle-open", "soft", 9]), 1.07];
    return kind === "command" ? ["square", "line", 8, 1.16] : ["diamond-open", "soft", 7, 1.16];
  }

  function trend(chart, context) {
    if (!chart?.times.length) return "No history in this period";
    const frame = timeFrame(chart, context);
    const hi = { ...series(frame.x, chart.hi, "line", { width: 2.4 }), hovertemplate: "hi %{y:.2f}<br>%{x}<extra></extra>" };
    const marks = chart.events.map(eventMark);
    const [symbol, colours, size, y] = [0, 1, 2, 3].map((column) => marks.map((mark) => mark[column]));
    const events = {
      x: chart.events.map((event) => frame.at(event.time)), y, mode: "markers", hoverinfo: "text",
      hovertext: chart.events.map((event) => `<b>${text(event.kind)} ${text(event.to ?? "")}</b><br>${wrapped(event.reason)}`),
      marker: { symbol, size, color: colours.map(css) },
    };
    const limits = limitLines([chart.warning, chart.alarm], (value) => value.toFixed(2));
    const notes = chart.unwatched.filter(([start, end]) => frame.share(start, end) * context.width > 70).map(([start, end, cause]) =>
      label(UNWATCHED[cause] ?? cause, "blind", { x: frame.at((start + end) / 2), y: 0.5 }));
    if (chart.hi.every((value) => value === null)) notes.push(label("Not judged against a baseline", "soft", { xref: "paper", x: 0.5, y: 0.1 }));
    return [[hi, events], {
      margin: { l: 48, r: 10, t: 6, b: 24 },
      xaxis: frame.xaxis(true),
      yaxis: yAxis({ range: [-0.03, 1.24], tickvals: [0, 0.25, 0.5, 0.75, 1], automargin: false }),
      shapes: [...frame.shapes, ...limits.shapes],
      annotations: [...notes, ...limits.annotations],
    }];
  }

  // Only what a zoom shows is drawn, so that the scale fits it. Limits are drawn once a level has reached half of them:
  // before that they would flatten every line.
  const levels = (unit, scale = {}) => (chart, context) => {
    if (!chart) return null;
    const frame = timeFrame(context.charts.trend, context);
    const [first, last] = [frame.x.findIndex((x) => !frame.isBefore(x)), frame.x.findLastIndex((x) => !frame.isAfter(x))];
    const traces = Object.entries(chart.lines).map(([name, y], index) => {
      const [colour, dash] = LINE_STYLES[index];
      const isDrawn = (_, i) => first - 1 <= i && i <= last + 1 && (y[i] !== null || !context.charts.trend.pending.includes(i));
      const hovertemplate = `${name} %{y} ${unit}<br>%{x}<extra></extra>`;
      return { ...series(frame.x.filter(isDrawn), y.filter(isDrawn), colour, { dash }), name, hovertemplate };
    });
    const nearLimits = chart.limits && traces[0].y.some((value) => value > chart.limits[0] / 2);
    const limits = nearLimits ? limitLines(chart.limits, String) : { shapes: [], annotations: [] };
    return [traces, {
      margin: { l: 48, r: 10, t: traces.length > 1 ? 24 : 6, b: 24 }, showlegend: traces.length > 1, xaxis: frame.xaxis(false),
      yaxis: yAxis({ rangemode: "tozero", nticks: 4, automargin: false, ...scale }),
      shapes: [...frame.shapes, ...limits.shapes], annotations: limits.annotations,
    }];
  };

  function waveform({ dx, y }, { zoom }) {
    const reach = 1.08 * Math.max(...y.map(Math.abs)) || 1;
    return [[{ x0: 0, dx, y, ...line("line", 0.9), hovertemplate: "%{y} g at %{x:.1f} ms<extra></extra>" }],
      { xaxis: xAxis("ms", { range: zoom ?? [0, dx * y.length] }), yaxis: yAxis({ range: [-reach, reach] }) }];
  }

  // The band that rose most is shaded. Its size is in the finding, measured over longer than this one look.
  function spectrum({ dx, y, edges, baseline, bands }, { zoom }) {
    const hovertemplate = "%{y} dB at %{x:.2f} kHz<extra></extra>";
    const steps = (name, level, colour, dash) => ({
      name, x: edges.map((hz) => hz / 1000), y: [...level, level.at(-1)], hovertemplate, ...line(colour, 1.8, { shape: "hv", dash }),
    });
    const traces = [{ x0: dx / 1000, dx: dx / 1000, y, showlegend: false, hovertemplate, ...line(bands ? "faint" : "line", 1) }];
    if (bands) traces.push(steps("Bands", bands, "line", "solid"));
    if (baseline) traces.push(steps("Baseline", baseline, "ink", "3px,2px"));
    let title = baseline ? "kHz" : "kHz (no baseline)";
    const shapes = [];
    const rises = bands && baseline ? bands.map((level, i) => level - baseline[i]) : [];
    const most = Math.max(...rises);
    if (most >= NOTABLE_DB) {
      const [low, high] = edges.slice(rises.indexOf(most));
      title = `kHz; ${kilohertz(low)}–${kilohertz(high)} rose most`;
      shapes.push(shaded(low / 1000, high / 1000, "warning"));
    }
    const xaxis = xAxis(title, { range: zoom ?? [0, (dx * y.length) / 1000] });
    return [traces, { showlegend: Boolean(bands || baseline), shapes, xaxis, yaxis: yAxis() }];
  }

  const linesInReach = ([low, high], dx, width) => Math.round((SNAP_PX * (high - low)) / dx / width);

  function tallestNear(y, index, reach) {
    let top = index;
    for (let i = Math.max(0, index - reach); i <= Math.min(y.length - 1, index + reach); i++) if (y[i] > y[top]) top = i;
    return top;
  }

  // A spectrum's x axis, in Hz or orders as the toolbar says. Without a speed there are only Hz.
  function frequencyFrame(chart, { view, zoom, width }) {
    const inOrders = view.unit === "orders" && Boolean(chart.shaft_hz);
    const unitHz = (curve) => (inOrders ? curve.shaft_hz : 1);
    const topHz = chart.x0 + chart.dx * (chart.y.length - 1);
    const lowHz = view.low && chart.shaft_hz ? LOW_ORDERS * chart.shaft_hz : Infinity;
    const range = zoom ?? [0, Math.min(topHz, lowHz) / unitHz(chart)];
    const cursor = view.unit === "orders" && !inOrders ? 0 : Number(view.cursor);
    const harmonics = Array.from({ length: cursor > 0 ? CURSOR_HARMONICS : 0 }, (_, i) => (i + 1) * cursor).filter((x) => x <= range[1]);
    const trace = (curve) => ({ x0: curve.x0 / unitHz(curve), dx: curve.dx / unitHz(curve), y: curve.y });
    const name = inOrders ? "orders" : "Hz";
    return {
      range, trace, name,
      // Many lines share a pixel, so the pointer reads the tallest near it.
      readable: (curve, unit) => {
        const { x0, dx, y } = trace(curve);
        const reach = linesInReach(range, dx, width);
        const customdata = y.map((_, i) => tallestNear(y, i, reach)).map((top) => [x0 + dx * top, y[top]]);
        return { x0, dx, y, customdata, hovertemplate: `%{customdata[1]} ${unit} at %{customdata[0]:.2f} ${name}<extra></extra>` };
      },
      at: (hz) => hz / unitHz(chart),
      fits: (curve) => Boolean(curve && unitHz(curve)),
      tallest: (curve) => {
        const { x0, dx, y } = trace(curve);
        return Math.max(0, ...y.slice(Math.max(0, (range[0] - x0) / dx), Math.max(0, (range[1] - x0) / dx + 1)));
      },
      cursor: harmonics.map((x, i) => ({ ...upright(x, "cursor", i ? 1 : 2, "solid"), name: "cursor", opacity: 0.7 })),
    };
  }

  // Labels stand side by side where their lines are closer than a letter is high.
  function markedSpectrum(chart, frame, traces, reach, title, width) {
    const [low, high] = frame.range;
    const marks = chart.marks.map((mark) => ({ ...mark, x: frame.at(mark.hz) }))
      .filter(({ x }) => low <= x && x <= high).sort((one, other) => one.x - other.x);
    let freePx = -Infinity;
    const annotations = marks.map(({ name, x, named }) => {
      const px = ((x - low) / (high - low)) * (width - 50);
      const placedPx = Math.max(px, freePx);
      freePx = placedPx + 12;
      return label(named ? `<b>${text(name)}</b>` : text(name), named ? "alarm" : "soft", {
        x, yref: "paper", y: 1, yanchor: "bottom", textangle: -90, borderpad: 0, xshift: placedPx - px,
      });
    });
    const lines = marks.map(({ x, named }) => upright(x, named ? "alarm" : "soft", named ? 1.2 : 0.8, named ? "5px,3px" : "2px,3px"));
    const longestName = Math.max(4, ...marks.map(({ name }) => name.length));
    return [traces, {
      margin: { l: 44, r: 6, t: Math.min(80, 8 + 6.5 * longestName), b: 36 }, hovermode: "x", showlegend: traces.some(({ showlegend }) => showlegend),
      legend: { x: 1, xanchor: "right", y: 1, bgcolor: "rgba(0,0,0,0)" },
      xaxis: xAxis(title, { range: frame.range, showgrid: false }), yaxis: yAxis({ range: [0, 1.15 * reach || 1] }),
      shapes: [...lines, ...frame.cursor], annotations,
    }];
  }

  function velocity(chart, context) {
    const frame = frequencyFrame(chart, context);
    const traces = [{ ...frame.readable(chart, "mm/s"), ...line("line", 1.1), showlegend: false }];
    let reach = frame.tallest(chart);
    const earlier = context.charts[`commissioning-${context.channel}`];
    if (context.view.commissioning && frame.fits(earlier)) {
      const speed = earlier.shaft_hz ? `, ${Math.round(60 * earlier.shaft_hz)} rpm` : "";
      const name = `Commissioned ${shortDate(earlier.time, context.local).slice(0, 10)}${speed}`;
      traces.unshift({ ...frame.trace(earlier), ...line("second", 3), opacity: 0.45, name, showlegend: true, hoverinfo: "skip" });
      reach = Math.max(reach, frame.tallest(earlier));
    }
    return markedSpectrum(chart, frame, traces, reach, `${frame.name}; lines ${+chart.dx.toPrecision(2)} Hz apart`, context.width);
  }

  function envelope(chart, context) {
    const frame = frequencyFrame(chart, context);
    const reach = frame.tallest(chart);
    const traces = [
      { ...frame.readable(chart, "g"), ...line("line", 1.1), showlegend: false },
      { x: chart.found.map(([hz]) => frame.at(hz)), y: chart.found.map(([, height]) => height + 0.06 * reach), mode: "markers",
        hoverinfo: "skip", showlegend: false, marker: { symbol: "triangle-down", size: 9, color: css("alarm") } },
    ];
    const title = `${frame.name}, from the ${kilohertz(chart.band[0])}–${kilohertz(chart.band[1])} kHz band`;
    return markedSpectrum(chart, frame, traces, reach, title, context.width);
  }

  // Oldest at the bottom, all to one scale.
  function waterfall(chart, context) {
    if (!chart?.rows.length) return "No captures of this sensor yet";
    const frame = frequencyFrame(chart.rows.findLast((row) => row.shaft_hz) ?? chart.rows.at(-1), context);
    const rows = chart.rows.filter(frame.fits);
    const unit = chart.kind === "velocity" ? "mm/s" : "g";
    const tallest = Math.max(...rows.map(frame.tallest)) || 1;
    const overlap = Math.min(WATERFALL_OVERLAP, 1 + rows.length / 8);
    const traces = rows.map((row, i) => ({
      ...frame.trace(row), y: row.y.map((value) => i + (overlap * value) / tallest), customdata: row.y,
      ...line({ alarm: "alarm", warning: "warning", commissioning: "second" }[row.reason] ?? "line", 1),
      hovertemplate: `%{customdata} ${unit} at %{x:.2f} ${frame.name}<br>${shortDate(row.time, context.local)}, ${text(row.reason)}<extra></extra>`,
    }));
    const ticktext = rows.map(({ time }) => shortDate(time, context.local).slice(context.width < 500 ? 5 : 0));
    return [traces, {
      margin: { l: 44, r: 6, t: 6, b: 36 }, shapes: frame.cursor,
      xaxis: xAxis(`${frame.name}; the tallest peak is ${+tallest.toPrecision(3)} ${unit}`, { range: frame.range, showgrid: false }),
      yaxis: yAxis({ range: [-0.2, rows.length - 0.8 + overlap], tickvals: rows.map((_, i) => i), ticktext, showgrid: false }),
    }];
  }

  const ofSignal = (figure) => (chart, context) => (chart ? figure(chart, context) : "No usable signal");

  return {
    css,
    tallestNear,
    linesInReach,
    overTime: {
      trend, stage: levels("", { range: [-0.2, 4.2], dtick: 1 }), levels: levels("mm/s"), acceleration: levels("g"), defects: levels("g"),
      speed: levels("rpm"), temperature: levels("°C", { rangemode: "normal" }),
    },
    overFrequency: { velocity: ofSignal(velocity), envelope: ofSignal(envelope), waterfall },
    others: { waveform: ofSignal(waveform), spectrum: ofSignal(spectrum) },
  };
})();
