// Text from models and tools enters the page only as text nodes.
const PAGE_SIZE = 50;
const SYMBOLS = { correct: "✓", failed: "✗", unclear: "?", unscored: "–" };
const getElement = (id) => document.getElementById(id);
const rows = JSON.parse(getElement("rows").textContent);
const checkboxes = [...document.getElementsByName("arm")];
let selectedArms = [];
let matchingRows = [];

function createElement(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

const createSwatch = (arm) => createElement("i", `swatch c${arm % 8}`);
const isScored = (episode) => episode && episode.outcome !== "outage";
const formatOutcome = (episode) => episode?.outcome.replaceAll("_", " ") ?? "not run yet";
const formatCount = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const getEpisodes = (row) => selectedArms.flatMap((arm) => row.episodes[arm]);

function getStatus(episode) {
  if (!isScored(episode)) return "unscored";
  return ["correct", "unclear"].includes(episode.outcome) ? episode.outcome : "failed";
}

// The accuracy on this question of each selected arm that has a scored episode.
function getAccuracies(row) {
  return selectedArms
    .map((arm) => row.episodes[arm].filter(isScored))
    .filter((scored) => scored.length)
    .map((scored) => scored.filter((e) => e.outcome === "correct").length / scored.length);
}

const hasUniformAccuracy = (row, expected) =>
  getAccuracies(row).filter((accuracy) => accuracy === expected).length === selectedArms.length;

const FILTERS = {
  all: () => true,
  disagree: (row) => new Set(getAccuracies(row)).size > 1,
  wrong: (row) => hasUniformAccuracy(row, 0),
  right: (row) => hasUniformAccuracy(row, 1),
  unclear: (row) => getEpisodes(row).some((episode) => episode?.outcome === "unclear"),
  sideEffects: (row) => getEpisodes(row).some((episode) => episode?.side_effects),
  unscored: (row) => !getEpisodes(row).every(isScored),
};

function containsText(row, query) {
  const texts = getEpisodes(row).flatMap((episode) => [formatOutcome(episode), episode?.transcript]);
  return [row.id, row.text, row.expected, ...texts].some((t) => t?.toLowerCase().includes(query));
}

function renderEpisode(episode) {
  const header = createElement("p", "", createElement("b", getStatus(episode), formatOutcome(episode)));
  if (!episode) return [header];
  if (episode.side_effects) {
    const count = formatCount(episode.side_effects, "unrequested side effect");
    header.append(" · ", createElement("b", "failed", count));
  }
  const calls = formatCount(episode.model_calls, "call");
  const usage = ` · ${calls}, ${episode.output_tokens} tokens out, ${episode.seconds.toFixed(1)} s`;
  header.append(createElement("span", "small", usage));
  const turns = episode.transcript.split(/\n\n(?=Question: )/);
  return [
    header,
    createElement("p", "answer", episode.answer ?? ""),
    createElement("p", "small", episode.error ?? ""),
    ...turns.map((turn) => createElement("pre", "", turn)),
  ];
}

// One row of transcripts for each model, with that model's arms side by side.
function renderTranscripts(row) {
  const modelRows = new Map();
  for (const arm of selectedArms) {
    const model = checkboxes[arm].dataset.model;
    if (!modelRows.has(model)) modelRows.set(model, createElement("div", "sides"));
    const name = createElement("b", "", createSwatch(arm), checkboxes[arm].value);
    const episodes = row.episodes[arm].flatMap(renderEpisode);
    modelRows.get(model).append(createElement("div", "side", name, ...episodes));
  }
  const label = createElement("div", "small", [row.id, row.group].filter(Boolean).join(" · "));
  const expected = createElement("div", "expected", createElement("b", "", "Expected: "), row.expected);
  expected.hidden = !row.expected;
  return [label, expected, ...modelRows.values()];
}

function renderQuestion(row) {
  const marks = selectedArms.map((arm) => {
    const episodes = row.episodes[arm];
    const symbols = episodes.map(getStatus).map((status) => createElement("b", status, SYMBOLS[status]));
    const mark = createElement("span", "", createSwatch(arm), ...symbols);
    mark.title = `${checkboxes[arm].value}: ${episodes.map(formatOutcome).join(", ")}`;
    return mark;
  });
  const header = [createElement("span", "text", row.text), createElement("span", "marks", ...marks)];
  const details = createElement("details", "question", createElement("summary", "", ...header));
  details.addEventListener("toggle", () => details.append(...renderTranscripts(row)), { once: true });
  return details;
}

function showNextPage() {
  const list = getElement("questions");
  const start = list.children.length;
  list.append(...matchingRows.slice(start, start + PAGE_SIZE).map(renderQuestion));
  getElement("more").hidden = list.children.length === matchingRows.length;
}

function applyFilters() {
  selectedArms = checkboxes.flatMap((checkbox, arm) => (checkbox.checked ? [arm] : []));
  const [isMatch, group] = [FILTERS[getElement("show").value], getElement("group").value];
  const query = getElement("search").value.trim().toLowerCase();
  matchingRows = rows.filter(
    (row) => (!group || row.group === group) && isMatch(row) && containsText(row, query),
  );
  getElement("count").textContent = `${matchingRows.length} of ${rows.length} questions`;
  getElement("questions").replaceChildren();
  showNextPage();
}

getElement("filters").addEventListener("input", applyFilters);
getElement("filters").addEventListener("submit", (event) => event.preventDefault());
getElement("more").addEventListener("click", showNextPage);
applyFilters();
