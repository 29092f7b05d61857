// Learning from the verdicts: what would change is shown before the model is replaced.

import { $, Refusal, ask, element, refreshNow } from "./parts.js";

const dialog = $("#lesson");
let outcome = ""; // of the operator's last choice

export const loadLesson = () => (dialog.open ? ask("model/learning") : null);

export function showLesson(lesson) {
  if (!lesson) return;
  const { state, account, earlier } = lesson;
  const sentences = state === "working" ? ["Learning. The service goes on meanwhile."] : [...account, outcome].filter(Boolean);
  if ($("#account").textContent !== sentences.join("")) $("#account").replaceChildren(...sentences.map((text) => element("p", {}, text)));
  $("#begin").disabled = state === "working";
  $("#accept").disabled = state !== "ready";
  $("#put-back").disabled = !earlier || state === "working";
}

async function choose(path, done) {
  for (const button of dialog.querySelectorAll("button:not(#leave)")) button.disabled = true;
  try {
    await ask(path, { method: "POST", patienceMs: 300_000 });
    outcome = done;
  } catch (error) {
    outcome = error instanceof Refusal ? error.message : "The service did not answer.";
  }
  refreshNow();
}

$("#learn").onclick = () => {
  outcome = "";
  $("#accept").disabled = $("#put-back").disabled = true;
  dialog.showModal();
  refreshNow();
};
$("#begin").onclick = () => choose("model/learning", "");
$("#accept").onclick = () => choose("model/accept", "The new model is in use.");
$("#put-back").onclick = () => choose("model/undo", "The earlier model is in use again.");
$("#leave").onclick = () => dialog.close();
