// The charts that only the operator's page has.
const dayCurve = (watts, name, colour) => ({
  y: watts, name, mode: "lines", line: { color: theme(colour), width: 2, shape: "spline", smoothing: 0.6 }, hovertemplate: "%{y:,.0f} W",
});

charts.curve = (element, watts) => {
  const trace = { ...dayCurve(watts, "", "accent"), fill: "tozeroy", fillcolor: theme("accent-wash") };
  return draw(element, [trace], { x: HOURS, y: { ...WATTS, nticks: 4 } });
};

charts.shapes = (element, { before_w, after_w }) =>
  draw(element, [dayCurve(before_w, "Before", "soft"), dayCurve(after_w, "Since", "alert")], { x: HOURS, y: WATTS });

charts.scores = (element, { dates, daily_kwh, since, scores }) => {
  const color = dates.map((date) => theme(since && date >= since ? "alert" : "soft"));
  return draw(element, [
    { type: "bar", x: dates, y: daily_kwh, name: "Metered", marker: { color, opacity: 0.6, line: { width: 0 } }, hovertemplate: "%{y:,.1f} kWh" },
    { x: dates, y: scores, name: "Score", yaxis: "y2", mode: "lines", line: { color: theme("ink"), width: 1.5 }, hovertemplate: "%{y:.2f}" },
  ], {
    x: dateAxis(element, dates), y: { ticksuffix: " kWh" },
    yaxis2: { overlaying: "y", side: "right", range: [0, 1.05], tickvals: [0, 0.5, 1], showgrid: false, zeroline: false, fixedrange: true, automargin: true },
  });
};
