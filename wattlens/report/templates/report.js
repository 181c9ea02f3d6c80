// Draws each element that has `data-chart` from the JSON in its `data-values`.
const theme = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
// Plotly reads a subset of HTML in its labels.
const asText = (text) => Object.assign(document.createElement("span"), { textContent: text }).innerHTML;
const MOST_POINTS = 1440;

function draw(element, traces, { x, y, ...layout }) {
  const axis = { gridcolor: theme("line"), zerolinecolor: theme("line"), fixedrange: true, automargin: true };
  return Plotly.react(element, traces, {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: theme("soft") },
    hoverlabel: { bgcolor: theme("card"), bordercolor: theme("line"), font: { color: theme("ink") }, namelength: -1 },
    paper_bgcolor: "transparent", plot_bgcolor: "transparent", margin: { l: 4, r: 8, t: 8, b: 4 },
    showlegend: false, hovermode: "x unified", barmode: "stack", bargap: 0.22,
    xaxis: { ...axis, showgrid: false, ...x },
    yaxis: { ...axis, rangemode: "tozero", ticklabelstandoff: 6, ...y },
    ...layout,
  }, { displayModeBar: false, responsive: true, showTips: false, doubleClick: false });
}

function dateAxis(dates) {
  const dtick = Math.ceil(dates.length / 5) * 86400e3;
  return { type: "date", tickformat: "%-d %b", hoverformat: "%a %-d %b", tick0: dates[0], dtick };
}

function meansOf(values, size) {
  return Array.from({ length: Math.ceil(values.length / size) }, (_, at) => {
    const group = values.slice(at * size, (at + 1) * size);
    return group.reduce((sum, value) => sum + value) / group.length;
  });
}

// Only the stretch in view is drawn, averaged down to what a screen can show.
function drawDay(element, { midnight, zone, step_s, parts }, [from_s, to_s] = [0, step_s * parts[0].watts.length]) {
  // As text, so that the reader's own time zone does not move it.
  const clock = (seconds) => new Date(Date.parse(midnight) + seconds * 1000).toISOString().slice(0, 19);
  const first = Math.max(0, Math.floor(from_s / step_s));
  const last = Math.max(first, Math.ceil(to_s / step_s)) + 1;
  const size = Math.max(1, Math.round((last - first) / MOST_POINTS));
  const traces = parts.map(({ label, colour, watts }) => {
    const y = meansOf(watts.slice(first, last), size);
    return {
      x: y.map((_, at) => clock((first + at * size) * step_s)), y, name: asText(label), hovertemplate: "%{y:,.0f} W",
      stackgroup: "all", mode: "lines", fillcolor: colour, line: { width: 0, shape: "hv", color: colour },
    };
  });
  return draw(element, traces, {
    x: { type: "date", range: [from_s, to_s].map(clock), fixedrange: false, tickformat: "%H:%M", hoverformat: `%H:%M:%S ${zone}` },
    y: { ticksuffix: " W", tickformat: ",.0f" },
  });
}

const charts = {
  daily(element, { dates, parts }) {
    const traces = parts.map(({ label, colour, daily_kwh }) => ({
      type: "bar", x: dates, y: daily_kwh, name: asText(label), marker: { color: colour }, hovertemplate: "%{y:,.2f} kWh",
    }));
    return draw(element, traces, { x: dateAxis(dates), y: { ticksuffix: " kWh", exponentformat: "none" } });
  },

  async day(element, days) {
    const buttons = [...element.parentElement.querySelectorAll("button")];
    let shown;
    const show = (index) => {
      buttons.forEach((button, at) => button.setAttribute("aria-pressed", at === index));
      return drawDay(element, (shown = days[index]));
    };
    buttons.forEach((button, index) => button.addEventListener("click", () => show(index)));
    await show(Number(element.dataset.first));
    element.on("plotly_relayout", (change) => {
      const intoDay = (edge) => (Date.parse(`${edge.replace(" ", "T")}Z`) - Date.parse(shown.midnight)) / 1000;
      if ("xaxis.range[0]" in change) drawDay(element, shown, element.layout.xaxis.range.map(intoDay));
    });
    element.on("plotly_doubleclick", () => drawDay(element, shown));
  },

  runs(element, appliances) {
    const dates = [...new Set(appliances.flatMap(({ recent }) => recent.map((run) => run.date)))].sort();
    const traces = appliances.map(({ label, colour, recent }) => ({
      type: "bar", orientation: "h", width: 0.6 * 86400e3, y: recent.map((run) => run.date),
      base: recent.map((run) => run.hour), x: recent.map((run) => run.length_h), customdata: recent.map((run) => run.note),
      name: asText(label), marker: { color: colour, line: { color: colour, width: 2 } }, hovertemplate: "%{customdata}",
    }));
    return draw(element, traces, {
      x: { range: [0, 24], dtick: 6, ticksuffix: ":00", showgrid: true },
      y: { ...dateAxis(dates), dtick: 86400e3, tickformat: "%a %-d", autorange: "reversed", showgrid: false },
      barmode: "overlay", hovermode: "closest",
    });
  },

  evidence(element, { dates, daily_kwh, since, scores }) {
    const colours = dates.map((date) => theme(since && date >= since ? "alert" : "soft"));
    return draw(element, [
      { type: "bar", x: dates, y: daily_kwh, name: "Metered", marker: { color: colours, opacity: 0.6 }, hovertemplate: "%{y:,.1f} kWh" },
      { x: dates, y: scores, name: "Score", yaxis: "y2", mode: "lines", line: { color: theme("ink"), width: 1.5 }, hovertemplate: "%{y:.2f}" },
    ], {
      x: dateAxis(dates), y: { ticksuffix: " kWh" },
      yaxis2: { overlaying: "y", side: "right", range: [0, 1.05], tickvals: [0, 0.5, 1], showgrid: false, zeroline: false, fixedrange: true, automargin: true },
    });
  },

  curve(element, watts) {
    const trace = {
      y: watts, name: "", mode: "lines", fill: "tozeroy", fillcolor: theme("accent-wash"),
      line: { color: theme("accent"), width: 2, shape: "spline", smoothing: 0.6 }, hovertemplate: "%{y:,.0f} W",
    };
    return draw(element, [trace], { x: { dtick: 6, ticksuffix: ":00" }, y: { ticksuffix: " W", nticks: 4, tickformat: ",.0f" } });
  },
};

const drawn = [...document.querySelectorAll("[data-chart]")].map((element) =>
  charts[element.dataset.chart](element, JSON.parse(element.dataset.values)),
);
Promise.all(drawn).then(() => document.body.classList.add("drawn"));
