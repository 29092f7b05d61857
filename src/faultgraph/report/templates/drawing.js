// The plant's drawing: a click shows what is known of a component, and a fault mode lights its place.

for (const drawing of document.querySelectorAll(".drawing")) {
  const shapes = [...drawing.querySelectorAll("[data-component]")], panel = drawing.querySelector(".about");
  const mark = (look, names) => shapes.forEach((shape) => shape.classList.toggle(look, names.includes(shape.dataset.component)));
  const choose = (event) => {
    const name = event.target.closest("[data-component]")?.dataset.component;
    const about = [...drawing.querySelectorAll("template")].find((one) => one.dataset.about === name);
    if (!about) return;
    mark("chosen", [name]);
    panel.replaceChildren(about.content.cloneNode(true));
    panel.scrollIntoView({ block: "nearest" });
  };
  drawing.querySelector("svg").setAttribute("role", "group");
  shapes.forEach((shape) => shape.setAttribute("tabindex", 0));
  mark("alarmed", JSON.parse(drawing.dataset.alarmed));
  drawing.addEventListener("click", choose);
  drawing.addEventListener("keydown", (event) => event.key === "Enter" && choose(event));
  for (const type of ["mouseover", "focusin"]) {
    addEventListener(type, ({ target }) => mark("lit", JSON.parse(target.closest?.("[data-lights]")?.dataset.lights ?? "[]")));
  }
}
