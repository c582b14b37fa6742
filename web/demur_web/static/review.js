// The review queue's keys. Each presses the control that names it in aria-keyshortcuts.

// Nobody reads a case this fast, so a key that comes sooner was meant for the case before.
const PAUSE_MS = 400;
// If no page has come by then, the request was stopped or lost, and may be sent again.
const PATIENCE_MS = 5000;

const review = document.getElementById("review");
const typed = document.getElementById("typed");
const controls = new Map(
  [...review.querySelectorAll("[aria-keyshortcuts]")].map((control) => [
    control.getAttribute("aria-keyshortcuts").toLowerCase(),
    control,
  ]),
);

let timer;
function pause(milliseconds) {
  delete review.dataset.ready;
  clearTimeout(timer);
  timer = setTimeout(() => (review.dataset.ready = ""), milliseconds);
}
const isReady = () => "ready" in review.dataset;

review.dataset.keys = "";
pause(PAUSE_MS);
// Back may show the page as it was left, with a case that has been answered since.
addEventListener("pageshow", (event) => event.persisted && location.reload());

review.addEventListener("submit", (event) => {
  if (review.dataset.sent && !isReady()) return event.preventDefault();
  review.dataset.sent = "true";
  pause(PATIENCE_MS);
});

function controlFor(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return null;
  if (event.target === typed && (typed.value || !event.key.startsWith("Arrow"))) return null;
  if (event.key === "Enter" && event.target.closest("a, button, summary")) return null;
  return controls.get(event.key?.toLowerCase());
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && event.target === typed) return typed.blur();
  const control = controlFor(event);
  const submits = event.key === "Enter" && event.target.form && review.contains(event.target);
  if (control || (submits && (event.repeat || !isReady()))) event.preventDefault();
  if (control === typed) typed?.focus();
  else if (control && isReady() && !event.repeat) control.click();
});
