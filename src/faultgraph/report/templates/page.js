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

/** A subpage, with the others that it includes. What those include is left out. */
function copyOf(id, deep = true) {
  const copy = document.getElementById(id).content.cloneNode(true);
  copy.querySelectorAll("[data-include]").forEach((place) => place.replaceWith(deep ? copyOf(place.dataset.include, false) : ""));
  return copy;
}

const frontTitle = document.title, notHere = document.getElementById("not-here");
let frontScroll = 0;
function showSubpage() {
  const id = new URLSearchParams(`id=${location.hash.slice(1).replace(/[+&]/g, encodeURIComponent)}`).get("id");
  const page = document.getElementById(id), wanted = page?.tagName === "TEMPLATE" && id !== "sheet";
  const wasOpen = root.classList.contains("on-subpage");
  if (!wasOpen) frontScroll = scrollY;
  subpage.querySelectorAll(".js-plotly-plot").forEach((chart) => Plotly.purge(chart));
  subpage.replaceChildren(wanted ? copyOf(id) : "");
  root.classList.toggle("on-subpage", wanted);
  document.title = wanted ? `${page.dataset.title ?? subpage.querySelector("h1").textContent} · ${frontTitle}` : frontTitle;
  notHere.hidden = wanted || !/^(alarm|asset)-/.test(id);  // a link to an earlier day's report
  notHere.textContent = `This report has no ${id.replace("-", " ")}.${id.startsWith("alarm") ? " It may have ended in an earlier one." : ""}`;
  if (wanted || wasOpen) scrollTo(0, wanted ? 0 : frontScroll);
  watchCharts();
}

// Each entry of the browser's history notes whether the one before it is of this report too.
const noteEntry = (followsOwn) => history.state || history.replaceState({ followsOwn }, "");
history.scrollRestoration = "manual";
addEventListener("hashchange", () => (noteEntry(true), showSubpage()));
document.querySelector(".back").onclick = (event) => {
  if (history.state.followsOwn) event.preventDefault(), history.back();
};
addEventListener("click", ({ target }) => target.closest("[data-print]") && print());
noteEntry(false);
showSubpage();

addEventListener("resize", watchCharts);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => root.classList.contains("paper") || redrawCharts());

// Nothing can be drawn once printing has begun. So the page takes the paper's width and colours first.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open], .short)")];
  folded.forEach((part) => (part.open = true));
  root.classList.add("paper");
  drawAll();
});
addEventListener("afterprint", () => {
  folded.forEach((part) => (part.open = false));
  root.classList.remove("paper");
  redrawCharts();
});
