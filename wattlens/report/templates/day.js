// A day of stacked appliances. Only the stretch in view is drawn, averaged down to what the screen can show.
function drawDay(element, { midnight, note, step_s, gaps, parts }, from_h, to_h) {
  const steps = parts[0].watts.length;
  const [from, to] = [from_h, to_h].map((hours) => Math.min(Math.max((hours * 3600) / step_s, 0), steps));
  const clock = (step) => clockText(midnight, step * step_s * 1000);
  const known = new Uint8Array(steps).fill(1);
  gaps.forEach(([first, end]) => known.fill(0, first, end));

  const size = Math.max(1, Math.round((to - from) / Math.max(element.clientWidth, 300)));
  const starts = Array.from({ length: Math.ceil((to - Math.floor(from)) / size) + 1 }, (_, at) => Math.floor(from) + at * size);
  const sums = (values) => starts.map((start) => values.slice(start, start + size).reduce((sum, value) => sum + value, 0));
  const counts = sums(known);
  const hovertemplate = counts.map((count) => (count ? "%{y:,.0f} W" : "no data"));
  const traces = parts.map(({ label, colour, sign, watts }) => ({
    x: starts.map(clock), y: sums(watts).map((sum, at) => counts[at] && (sign * sum) / counts[at]), name: asText(label), hovertemplate,
    stackgroup: String(sign), mode: "lines", fillcolor: colour, line: { width: 0, shape: "hv", color: colour },
  }));
  const shapes = gaps.filter(([first, end]) => end - first >= size).map(([first, end]) => ({
    type: "rect", x0: clock(first), x1: clock(end), yref: "paper", y0: 0, y1: 1, layer: "below", fillcolor: theme("gap"), line: { width: 0 },
  }));
  return draw(element, traces, {
    x: {
      type: "date", range: [from, to].map(clock), fixedrange: false, tickangle: 0, title: { text: note },
      tickformat: (to - from) * step_s < 600 ? "%H:%M:%S" : "%H:%M", hoverformat: "%a %-d %b, %H:%M:%S",
    },
    y: WATTS, shapes, dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
  });
}

charts.day = async (element, days) => {
  const [dayButtons, hourButtons] = ["day", "hours"].map((kind) => [...document.querySelectorAll(`button[data-${kind}]`)]);
  let index = Number(element.dataset.first);
  let hours = hourButtons[0].dataset.hours;
  const show = (newIndex, newHours) => {
    [index, hours] = [newIndex, newHours];
    dayButtons.forEach((button, at) => button.setAttribute("aria-pressed", at === index));
    hourButtons.forEach((button) => button.setAttribute("aria-pressed", button.dataset.hours === hours));
    return drawDay(element, days[index], ...hours.split(" ").map(Number));
  };
  await show(index, hours);

  dayButtons.forEach((button, at) => button.addEventListener("click", () => show(at, hours)));
  hourButtons.forEach((button) => button.addEventListener("click", () => show(index, button.dataset.hours)));
  element.on("plotly_doubleclick", () => show(index, hourButtons[0].dataset.hours));
  element.on("plotly_relayout", (change) => {
    const hourOf = (edge) => (Date.parse(`${edge.replace(" ", "T")}Z`) - Date.parse(days[index].midnight)) / 3600e3;
    if (Object.keys(change).some((key) => key.startsWith("xaxis.range"))) show(index, element.layout.xaxis.range.map(hourOf).join(" "));
  });
  document.addEventListener("run", ({ detail: { date, hour, length_h } }) => {
    const at = dayButtons.findIndex((button) => button.dataset.day === date);
    if (at < 0) return;
    // After a change of the clocks, the chart's hours are one off the run's.
    const margin_h = days[at].note ? 1.25 : 0.25;
    show(at, `${hour - margin_h} ${hour + length_h + margin_h}`);
    element.closest("section").scrollIntoView();
  });
};
