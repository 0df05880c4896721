// An asset's page: its signals, its history, its captures and their waterfall, each refreshed at its own pace.
"use strict";

(() => {
  const CAPTURES_EVERY_MS = 15000;
  const WATERFALL_EVERY_MS = 600000; // and whenever the list of captures changes
  const HISTORY_EVERY_MS = { hour: 5000, day: 30000, week: 120000, month: 300000, year: 300000 };

  const byId = (id) => document.getElementById(id);
  const address = (path, more) => `${path}?${new URLSearchParams({ asset: new URLSearchParams(location.search).get("asset"), ...more })}`;

  // The words never wait for the charts' scripts, of which plotly.js is large. One that fails is asked for again.
  const load = (src) => new Promise((resolve) => {
    const script = Object.assign(document.createElement("script"), { src, onload: resolve });
    script.onerror = () => {
      script.remove();
      setTimeout(() => resolve(load(src)), Live.EVERY_MS);
    };
    document.head.append(script);
  });
  const newest = new Map(); // charts, by the id of their section
  let canDraw = false;
  function show(id, charts) {
    newest.set(id, charts);
    return canDraw ? Charts.show(byId(id), charts, { local: true }) : undefined;
  }
  Promise.all([load("static/figures.js").then(() => load("static/charts.js")), load("plotly.js")]).then(() => {
    canDraw = true;
    newest.forEach((charts, id) => show(id, charts));
  });

  // The period is kept in the address: one of the buttons above the trend, or a past bearing's life.
  const span = () => (/^#(hour|day|week|month|year|life-\d+)$/.test(location.hash) ? location.hash.slice(1) : "day");
  function markSpan() {
    for (const button of document.querySelectorAll("[data-span]")) button.setAttribute("aria-pressed", button.dataset.span === span());
    byId("report").href = address("report.html", { span: span() });
  }
  function labelPastBearing() {
    const period = document.querySelector(`#lives li:has([data-span="${span()}"]) .period`)?.textContent;
    for (const notice of document.querySelectorAll(".past")) {
      notice.hidden = !period;
      notice.textContent = period ? `Not live. This is a past bearing: ${period}. Choose a period beside the trend for the present one.` : "";
    }
  }
  let coveredMs = 0; // a young history is drawn across the whole chart, where each second shows
  const historyEveryMs = () => Math.min(HISTORY_EVERY_MS[span()] ?? HISTORY_EVERY_MS.year, Math.max(Live.EVERY_MS, coveredMs / 500));
  const askHistory = Live.poll(() => address("live/history", { span: span() }), historyEveryMs, async ({ html, charts }) => {
    coveredMs = 1000 * (charts.trend.times.at(-1) - charts.trend.times[0]) || 0;
    Live.place(html);
    markSpan();
    labelPastBearing();
    byId("history").classList.remove("behind");
    await show("history", charts);
  }, () => byId("history").classList.add("behind"));
  document.addEventListener("click", ({ target }) => {
    if (!target.dataset.span) return;
    history.replaceState(null, "", `#${target.dataset.span}`);
    if (canDraw) Charts.forgetZooms(byId("history"));
    byId("history").classList.add("behind");
    byId("history").scrollIntoView({ block: "nearest" });
    markSpan();
    askHistory();
  });
  markSpan();

  let signalCharts;
  let storedCharts = {};
  const showSignals = () => signalCharts && show("signals", { ...storedCharts, ...signalCharts });
  const waterfallChoice = () => ({ channel: byId("sensor_choice").value, kind: byId("waterfall-kind").value });
  const askWaterfall = Live.poll(() => address("live/waterfall", waterfallChoice()), () => WATERFALL_EVERY_MS, async ({ charts }) => {
    storedCharts = charts;
    await Promise.all([show("stored", charts), showSignals()]);
  });
  byId("sensor_choice").addEventListener("change", askWaterfall);
  byId("waterfall-kind").addEventListener("change", askWaterfall);

  const askCaptures = Live.poll(() => address("live/captures"), () => CAPTURES_EVERY_MS, ({ html }) => {
    if (Live.place(html)) askWaterfall();
  });
  let heard; // the address of the capture in the player
  function listen(atOnce) {
    const player = byId("player");
    player.hidden = false;
    player.src = `${heard}&${new URLSearchParams({ channel: byId("sensor_choice").value })}`;
    if (atOnce) player.play().catch(() => {}); // the player's own controls show that it did not start
  }
  byId("captures").addEventListener("click", (event) => {
    if (!event.target.matches(".listen")) return;
    event.preventDefault();
    heard = event.target.href;
    listen(true);
  });
  byId("sensor_choice").addEventListener("change", () => heard && listen(!byId("player").paused));

  const textOf = (selector) => [...document.querySelectorAll(selector)].map((element) => element.textContent).join();
  let state = textOf(".verdict .badge");
  let sensors = textOf("#sensor_choice option");
  Live.onUpdate(({ charts }) => {
    if (state !== textOf(".verdict .badge")) {
      state = textOf(".verdict .badge");
      setTimeout(() => { askHistory(); askCaptures(); }, Live.EVERY_MS); // by then the change is in the store
    }
    if (sensors !== textOf("#sensor_choice option")) {
      sensors = textOf("#sensor_choice option");
      askWaterfall();
    }
    signalCharts = charts;
    return showSignals();
  });
})();
