// When charts are drawn, which subpage shows, and what changes for paper.

const root = document.documentElement, subpage = document.getElementById("subpage");
const visibleCharts = () => [...document.querySelectorAll(".chart")].filter((chart) => chart.checkVisibility());
const drawAll = () => Promise.all(visibleCharts().map(draw));

// A chart is drawn when it comes near the screen, so that long reports open at once.
const nearScreen = new IntersectionObserver(
  (entries) => entries.forEach(({ isIntersecting, target }) => isIntersecting && target.drawnAt !== target.clientWidth && draw(target)),
  { rootMargin: "300px" },
);

function watchCharts() {
  nearScreen.disconnect();
  document.querySelectorAll(".chart").forEach((chart) => nearScreen.observe(chart));
}

function redrawCharts() {
  document.querySelectorAll(".chart").forEach((chart) => (chart.drawnAt = 0));
  watchCharts();
}

/** A subpage, with the others that it includes. */
function copyOf(id) {
  const copy = document.getElementById(id).content.cloneNode(true);
  copy.querySelectorAll("[data-include]").forEach((place) => place.replaceWith(copyOf(place.dataset.include)));
  return copy;
}

let frontScroll = 0, visits = 0;
function showSubpage() {
  const id = location.hash.slice(1), wanted = document.getElementById(id)?.tagName === "TEMPLATE";
  const wasOpen = root.classList.contains("on-subpage");
  if (!wasOpen) frontScroll = scrollY;
  subpage.querySelectorAll(".js-plotly-plot").forEach((chart) => Plotly.purge(chart));
  subpage.replaceChildren(wanted ? copyOf(id) : "");
  root.classList.toggle("on-subpage", wanted);
  if (wanted || wasOpen) scrollTo(0, wanted ? 0 : frontScroll);
  watchCharts();
}
history.scrollRestoration = "manual";
addEventListener("hashchange", () => (visits++, showSubpage()));
document.querySelector(".back").onclick = (event) => visits && (event.preventDefault(), history.back());
showSubpage();

addEventListener("resize", watchCharts);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => root.classList.contains("paper") || redrawCharts());

// Nothing can be drawn once printing has begun. So the page takes the paper's width and colours first.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  folded.forEach((part) => (part.open = true));
  root.classList.add("paper");
  drawAll();
});
addEventListener("afterprint", () => {
  folded.forEach((part) => (part.open = false));
  root.classList.remove("paper");
  redrawCharts();
});
