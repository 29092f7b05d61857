// A chart is drawn when it first comes near the screen, so that long reports open at once.
const config = { responsive: true, displayModeBar: false, showTips: false };

function draw(chart) {
  const source = chart.querySelector("script");
  if (!source) return;
  const { data, layout } = JSON.parse(source.textContent);
  source.remove();
  return Plotly.newPlot(chart, data, layout, config);
}

const charts = [...document.querySelectorAll(".chart")];
const drawAll = () => Promise.all(charts.filter((chart) => chart.checkVisibility()).map(draw));
const nearScreen = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => draw(entry.target)),
  { rootMargin: "1200px" },
);
charts.forEach((chart) => nearScreen.observe(chart));
addEventListener("beforeprint", drawAll);
