let state = null;
const picture = (route, name) => address(route, { name, v: VERSION });
const send = async (action, name, value) => show(await ask("act", { id: state.id }, { action, name, value }));
const chosen = () => (state.stage === "pre-focus" ? "examples" : "relevant");
const toggle = (action, list, name) => act(() => send(action(), name, !state[list()].includes(name)));
const toggleUseful = (name) => toggle(() => "save", () => "useful", name);

function enlarge(name) {
  $("large").src = picture("large", name);
  $("caption").textContent = name in state.scores ? `${name} · ${state.scores[name].toPrecision(3)}` : name;
  $("viewer").showModal();
  act(() => send("view", name))();
}

function tile(name, onclick, ...corners) {
  const image = element("img", { src: picture("thumbnail", name), alt: name, title: name });
  const made = element("div", { className: "tile" }, element("button", { className: "picture", onclick }, image), ...corners);
  made.dataset.name = name;
  return made;
}

// Tiles are kept while the same images are shown, so that nothing flickers and the focus stays.
function fill(id, names, make) {
  const key = JSON.stringify(names);
  if ($(id).dataset.key === key) return false;
  $(id).dataset.key = key;
  $(id).replaceChildren(...names.map(make));
  return true;
}

function hint() {
  if (state.stage === "pre-focus") return "Pick or upload examples of what you are looking for.";
  if (state.stage === "focus-formulation") return `Round ${state.round + 1}: click the images that fit. The others count as not fitting.`;
  return `${state.shown.length} results. Click those that are relevant, and star those that are useful.`;
}

function show(next) {
  state = next;
  const { system, stage } = state, exploring = stage === "pre-focus", assessing = stage === "post-focus";
  const visible = {
    start: exploring, browse: exploring, choose: exploring, restart: !exploring || state.examples.length, export: assessing,
    submit: system === "goal" ? assessing && state.round < ROUNDS.goal : stage === "focus-formulation",
    refine: system === "strategy" && assessing,
  };
  for (const [id, on] of Object.entries(visible)) $(id).hidden = !on;
  const settings = { to_label: system === "strategy", results: assessing, method: system === "customised", p: system === "customised" && state.method === "minkowski" };
  for (const [id, on] of Object.entries(settings)) [$(id).value, $(id).parentElement.hidden] = [state[id], !on];
  for (const step of $("stages").children) {
    step.ariaCurrent = step.dataset.stage === stage ? "step" : null;
    step.hidden = step.dataset.stage === "focus-formulation" && system !== "strategy";
  }
  $("system").value = system;
  $("hint").textContent = hint();
  $("next").textContent = system === "goal" ? `Give feedback (${state.round + 1} of ${ROUNDS.goal})` : state.round + 1 < ROUNDS.strategy ? "Next round" : "Show results";
  $("undo").disabled = !state.can_undo;
  $("export").href = address("export", { id: state.id });
  $("saved").textContent = `Useful (${state.useful.length})`;
  $("search").hidden = false;

  const fresh = fill("grid", state.shown, (name) => tile(
    name,
    toggle(() => (state.stage === "pre-focus" ? "pick" : "mark"), chosen, name),
    element("button", { className: "corner star", style: "top: 6px", title: "Save as useful", tabIndex: -1, onclick: toggleUseful(name) }, "★"),
    element("button", { className: "corner", style: "bottom: 6px", title: "Enlarge", tabIndex: -1, onclick: () => enlarge(name) }, "⤢"),
  ));
  for (const each of $("grid").children) {
    each.firstChild.ariaPressed = state[chosen()].includes(each.dataset.name);
    each.querySelector(".star").ariaPressed = state.useful.includes(each.dataset.name);
  }
  if (fresh && !document.activeElement.matches("input, select")) $("grid").querySelector(".picture")?.focus();
  fill("examples", state.examples, (name) => tile(name, () => enlarge(name),
    element("button", { className: "corner", style: "top: 4px", title: "Remove", onclick: act(() => send("pick", name, false)) }, "×")));
  fill("useful", state.useful, (name) => tile(name, () => enlarge(name),
    element("button", { className: "corner", style: "top: 4px", title: "Remove", onclick: toggleUseful(name) }, "×")));
}

async function begin(system) {
  show(await ask("search", { system }, {}));
  history.pushState(null, "", `#${state.id}`);
}

async function resume() {
  const id = location.hash.slice(1) || (await ask("latest")).id;
  if (!id) return begin("strategy");
  show(await ask("search", { id }));
  history.replaceState(null, "", `#${id}`);
}

const upload = act(async (files) => {
  for (const file of files) show(await ask("upload", { id: state.id }, file));
});
for (const id of ["start", "submit", "browse", "refine", "undo", "restart"]) $(id).onclick = act(() => send(id));
for (const id of ["to_label", "results", "method", "p"]) {
  $(id).onchange = () => act((value) => send("configure", id, value))(id === "method" ? $(id).value : Number($(id).value));
}
$("system").onchange = () => ($("system").blur(), act(begin)($("system").value));
$("choose").onclick = () => $("upload").click();
$("upload").onchange = () => (upload([...$("upload").files]), ($("upload").value = ""));
$("viewer").onclick = () => $("viewer").close();
onpopstate = act(resume);
ondragover = (event) => event.preventDefault();
ondrop = (event) => (event.preventDefault(), state && upload([...event.dataTransfer.files]));

const focused = () => document.activeElement.closest("#grid .tile");
function move(across, down) {
  const tiles = [...$("grid").children], columns = getComputedStyle($("grid")).gridTemplateColumns.split(" ").length;
  (focused() ? tiles[tiles.indexOf(focused()) + across + down * columns] : tiles[0])?.firstChild.focus();
}
const press = (...ids) => act(async () => {
  const id = ids.find((id) => $(id).offsetParent && !$(id).disabled);
  if (id) await send(id);
});
onKeys({
  g: press("start", "submit"), b: press("browse"), t: press("refine"), u: press("undo"), n: press("restart"),
  s: () => focused() && toggleUseful(focused().dataset.name)(),
  v: () => ($("viewer").open ? $("viewer").close() : focused() && enlarge(focused().dataset.name)),
  ArrowLeft: () => move(-1, 0), ArrowRight: () => move(1, 0), ArrowUp: () => move(0, -1), ArrowDown: () => move(0, 1),
});
