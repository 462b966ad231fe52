const SCALE = ["strongly disagree", "disagree", "neutral", "agree", "strongly agree"];
let step;

async function advance(done = null) {
  step = await ask("study", { participant: $("participant").value }, done);
  sessionStorage.participant = $("participant").value;
  $("arrive").hidden = true;
  $("task").hidden = $("search").hidden = step.step !== "search";
  $("questions").hidden = step.step !== "questions";
  $("thanks").hidden = step.step !== "done";
  if (step.step === "done") sessionStorage.removeItem("participant"); // the next person may sit here
  if (step.step === "search") {
    $("text").textContent = `Task ${step.trial + 1} of ${step.trials}\n${step.text}`;
    $("target").hidden = !step.target;
    if (step.target) $("target").src = picture("thumbnail", step.target);
    show(await ask("search", { id: step.search }));
  } else if (step.step === "questions") {
    const choice = (name, text, index) => element("label", {}, element("input", { type: "radio", name, value: index + 1, required: true }), ` ${text}`);
    $("questions").replaceChildren(
      ...Object.entries(step.questions).map(([name, text]) => element("fieldset", {}, element("legend", {}, text), ...SCALE.map((word, i) => choice(name, word, i)))),
      element("button", { className: "primary" }, "Go on"),
    );
  }
}

onpopstate = null;
$("arrive").onsubmit = (event) => (event.preventDefault(), act(advance)());
$("finish").onclick = () => act(advance)({ trial: step.trial });
$("questions").onsubmit = (event) => {
  event.preventDefault();
  act(advance)({ trial: step.trial, answers: Object.fromEntries([...new FormData($("questions"))].map(([name, value]) => [name, Number(value)])) });
};
if (($("participant").value = sessionStorage.participant ?? "")) act(advance)();
