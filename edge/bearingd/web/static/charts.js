// Keeps each chart slot drawn, and holds what the reader has chosen: zooms, the unit and the harmonic cursor.
"use strict";

const Charts = (() => {
  const DOUBLE_CLICK_MS = 400;
  const figures = { ...Figures.overTime, ...Figures.overFrequency, ...Figures.others };
  const view = { unit: "hz", low: false, commissioning: true, cursor: "" }; // named as the toolbar's inputs are
  const regions = new Map(); // by element: its newest charts, whether times are local, and its zooms

  const slotsOf = (root) => [...root.querySelectorAll("[data-chart]")];
  const kindOf = (slot) => slot.dataset.chart.split("-")[0];
  const zoomGroup = (slot) => (kindOf(slot) in Figures.overTime ? "time" : slot.dataset.chart);

  function drawSlot(slot, root) {
    const { charts, local, zooms } = regions.get(root);
    const channel = slot.dataset.chart.split("-")[1];
    const zoom = zooms.get(zoomGroup(slot))?.slice();
    const figure = figures[kindOf(slot)](charts[slot.dataset.chart], { charts, local, view, zoom, channel, width: slot.offsetWidth });
    if (slot.parentElement.hidden !== (figure === null)) slot.parentElement.hidden = figure === null;
    if (!Array.isArray(figure)) {
      Plotly.purge(slot);
      slot.dataset.empty = figure ?? "";
      return undefined;
    }
    delete slot.dataset.empty;
    const isNew = !slot.layout;
    const drawn = Plotly.react(slot, figure[0], {
      font: { family: Figures.css("font"), size: 11, color: Figures.css("soft") },
      paper_bgcolor: Figures.css("card"), plot_bgcolor: Figures.css("card"),
      margin: { l: 40, r: 6, t: 28, b: 36 },
      showlegend: false, hovermode: "closest", legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", bgcolor: "rgba(0,0,0,0)" },
      uirevision: "kept", // a line hidden by a click on the legend stays hidden
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger must scroll the page
      ...figure[1],
      xaxis: { ...figure[1].xaxis, uirevision: Math.random() }, // the range is ours to keep, in `zooms`
    }, { displayModeBar: false, showTips: false, doubleClick: false, doubleClickDelay: DOUBLE_CLICK_MS });
    if (isNew) listen(slot, root);
    return drawn;
  }

  function draw(root, wanted = () => true) {
    if (!root.offsetWidth) return undefined;
    return Promise.all(slotsOf(root).filter(wanted).map((slot) => drawSlot(slot, root)));
  }

  const drawAll = (wanted) => regions.forEach((_, root) => draw(root, wanted));

  function listen(slot, root) {
    const zoomTo = (range) => {
      regions.get(root).zooms.set(zoomGroup(slot), range);
      draw(root, (other) => zoomGroup(other) === zoomGroup(slot));
    };
    slot.on("plotly_relayout", (change) => {
      if ("xaxis.range[0]" in change || "xaxis.range[1]" in change || "xaxis.range" in change) zoomTo([...slot.layout.xaxis.range]);
    });
    let click; // it sets the cursor only once it has not become a double-click
    slot.on("plotly_doubleclick", () => {
      clearTimeout(click);
      zoomTo(undefined);
    });
    slot.on("plotly_click", ({ points, event }) => {
      clearTimeout(click);
      if (kindOf(slot) in Figures.overFrequency && event.detail < 2) click = setTimeout(choose, DOUBLE_CLICK_MS, "cursor", peakAt(points[0], slot));
    });
    resizes.observe(slot);
  }

  // The top of the peak nearest a click, between two lines if need be: its 20th harmonic shows any error 20 times over.
  function peakAt({ data: { x0, dx, y }, pointIndex }, slot) {
    const top = Figures.tallestNear(y, pointIndex, Figures.linesInReach(slot.layout.xaxis.range, dx, slot.offsetWidth));
    const [before, peak, after] = [y[top - 1], y[top], y[top + 1]];
    const isPeak = peak >= before && peak >= after;
    const offset = (isPeak && (after - before) / (2 * (2 * peak - before - after))) || 0;
    return +(x0 + dx * (top + offset)).toPrecision(5);
  }

  function choose(name, value) {
    const changes = { [name]: value };
    if (name === "unit") changes.cursor = "";
    Object.assign(view, changes);
    for (const [setting, chosen] of Object.entries(changes)) {
      for (const input of document.querySelectorAll(`[data-view=${setting}]`)) {
        if (input.type === "checkbox") input.checked = chosen;
        else if (input.value !== chosen) input.value = chosen;
      }
    }
    const isSpectrum = (slot) => kindOf(slot) in Figures.overFrequency;
    if (name === "unit" || name === "low") {
      regions.forEach(({ zooms }, root) => slotsOf(root).filter(isSpectrum).forEach((slot) => zooms.delete(zoomGroup(slot))));
    }
    drawAll(isSpectrum);
  }

  const resizes = new ResizeObserver((entries) => {
    for (const { target } of entries) if (target.layout && target.offsetWidth) Plotly.Plots.resize(target);
  });
  document.addEventListener("input", ({ target }) => {
    if (target.dataset.view) choose(target.dataset.view, target.type === "checkbox" ? target.checked : target.value);
  });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawAll());

  // Paper has another width, and there is no time to draw again: with a viewBox, the style sheet scales each chart.
  addEventListener("beforeprint", () => {
    for (const svg of document.querySelectorAll(".main-svg")) {
      svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
    }
  });
  addEventListener("afterprint", () => document.querySelectorAll(".main-svg").forEach((svg) => svg.removeAttribute("viewBox")));

  return {
    // Fills each chart slot under `root`.
    show(root, charts, { local = false } = {}) {
      regions.set(root, { charts, local, zooms: regions.get(root)?.zooms ?? new Map() });
      return draw(root);
    },
    forgetZooms: (root) => regions.get(root)?.zooms.clear(),
  };
})();
