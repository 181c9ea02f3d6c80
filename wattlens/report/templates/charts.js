// Each element with `data-chart` is drawn by the function of that name, from the JSON in its `data-values`.
const charts = {};
const DAY_MS = 86400e3;
const WATTS = { ticksuffix: " W", tickformat: ",.0f" };
const HOURS = { dtick: 6, ticksuffix: ":00", tickangle: 0 };
const theme = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
// Plotly reads a subset of HTML in its labels.
const asText = (text) => Object.assign(document.createElement("span"), { textContent: text }).innerHTML;
// Times go to Plotly as text, so that the reader's own time zone does not move them.
const clockText = (start, later_ms) => new Date(Date.parse(start) + later_ms).toISOString().slice(0, 19);

async function drawAll() {
  const elements = [...document.querySelectorAll("[data-chart]")];
  await Promise.all(elements.map((element) => charts[element.dataset.chart](element, JSON.parse(element.dataset.values))));
  document.body.classList.add("drawn");
}

function draw(element, traces, { x, y, ...layout }) {
  const axis = { gridcolor: theme("line"), zerolinecolor: theme("line"), fixedrange: true, automargin: true, ticklabelstandoff: 6 };
  return Plotly.react(element, traces, {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: theme("soft") },
    hoverlabel: { bgcolor: theme("card"), bordercolor: theme("line"), font: { color: theme("ink") }, namelength: -1 },
    paper_bgcolor: "transparent", plot_bgcolor: "transparent", margin: { l: 4, r: 8, t: 8, b: 4 },
    showlegend: false, hovermode: "x unified", barmode: "relative", bargap: 0.22,
    dragmode: false, // so that a finger on a chart scrolls the page
    xaxis: { ...axis, showgrid: false, ...x },
    yaxis: { ...axis, rangemode: "tozero", ...y },
    ...layout,
  }, { displayModeBar: false, responsive: true, showTips: false, doubleClick: false });
}

function dateAxis(element, dates) {
  const days = Math.ceil(dates.length / Math.max(2, element.clientWidth / 70));
  // With no range, a chart that has no bars would step through the days from the year 2000.
  const range = [clockText(dates[0], -DAY_MS / 2), clockText(dates.at(-1), DAY_MS / 2)];
  return { type: "date", range, tickformat: "%-d %b", hoverformat: "%a %-d %b", tickangle: 0, tick0: dates[0], dtick: days * DAY_MS };
}

charts.daily = (element, { dates, partial, parts }) => {
  const opacity = partial.map((isPartial) => (isPartial ? 0.45 : 1));
  const traces = parts.map(({ label, colour, sign, daily_kwh }) => ({
    type: "bar", x: dates, y: daily_kwh.map((kwh) => kwh && sign * kwh), width: 0.78 * DAY_MS, name: asText(label),
    marker: { color: colour, opacity, line: { width: 0 } }, hovertemplate: "%{y:,.2f} kWh",
  }));
  return draw(element, traces, { x: dateAxis(element, dates), y: { ticksuffix: " kWh", exponentformat: "none", separatethousands: true } });
};

charts.runs = async (element, appliances) => {
  const nextDay = (date) => clockText(date, DAY_MS).slice(0, 10);
  // A run that passes midnight goes on in the next row.
  const pieces = (run) => [run, ...(run.hour + run.length_h > 24 ? pieces({ ...run, date: nextDay(run.date), hour: run.hour - 24 }) : [])];
  const traces = appliances.map(({ label, colour, recent }) => {
    const runs = recent.flatMap(pieces);
    return {
      type: "bar", orientation: "h", width: 0.6 * DAY_MS, name: asText(label), customdata: runs,
      y: runs.map((run) => run.date), base: runs.map((run) => run.hour), x: runs.map((run) => run.length_h),
      marker: { color: colour, line: { color: colour, width: 2 } }, hovertemplate: "%{customdata.note}",
    };
  });
  await draw(element, traces, {
    x: { ...HOURS, range: [0, 24], showgrid: true, zeroline: false },
    y: { type: "date", dtick: DAY_MS, tickformat: "%a %-d", autorange: "reversed", showgrid: false },
    barmode: "overlay", hovermode: "closest",
  });
  element.on("plotly_click", ({ points }) => document.dispatchEvent(new CustomEvent("run", { detail: points[0].customdata })));
};
