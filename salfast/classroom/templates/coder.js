const SHOTS = ["#9bc9f0", "#a5d17a", "#e58cc0", "#e3c12e", "#35b6c4", "#b9a5d9"];
const LEFT = 110, WIDTH = 830, ROW = 20;
const video = $("video");
let who, list = [], similar = false, clip = null, source = null;

const clock = (s) => `${Math.floor(s / 60)}:${String(Math.floor(s % 60)).padStart(2, "0")}`;
const now = () => (source ? clip.start + video.currentTime - source.start : clip.start);
const place = (time) => LEFT + WIDTH * Math.min(Math.max((time - clip.start) / (clip.end - clip.start), 0), 1);

function seek(time) {
  if (source) video.currentTime = source.start + Math.min(Math.max(time, clip.start), clip.end) - clip.start;
}

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return $("timeline").appendChild(made);
}

function draw() {
  $("timeline").replaceChildren();
  let y = 0;
  const row = (name) => shape("text", { x: LEFT - 6, y: (y += ROW) - 4, "text-anchor": "end" }, name);
  const bar = (time, share, fill, more) => {
    const x = place(time), height = share * (ROW - 4);
    shape("rect", { x, y: y - height, width: Math.max(place(time + clip.step) - x - 1, 0.5), height, fill, ...more });
  };
  row("relied on");
  for (const shot of clip.shots) if (shot.relied) for (const time of shot.times) bar(time, 0.5, "#e0701a", { class: "relied" });
  row("shots");
  clip.shots.forEach((shot, index) => shot.times.forEach((time) => bar(time, 1, SHOTS[index], { class: "shot" })));
  if (clip.events.some(Boolean)) row("event");
  clip.events.forEach((event, index) => event && bar(clip.times[index], 0.7, EVENTS[event]));
  for (const [name, values] of Object.entries(clip.tracks)) {
    row(name);
    values.forEach((value, index) => {
      if (value === null) return;
      bar(clip.times[index], 1, "#eef1f4");
      bar(clip.times[index], value, "#1f6bb0");
    });
  }
  shape("path", { id: "head", d: `M0 4V${y + 2}`, stroke: "#111", "stroke-width": 2, transform: `translate(${LEFT})` });
  $("timeline").setAttribute("viewBox", `0 0 ${LEFT + WIDTH + 4} ${y + 4}`);
}

// Converting can take a while, so this runs beside the actions, and labels need not wait for it.
async function play(convert = false) {
  const wanted = clip;
  source = null;
  video.pause();
  video.style.opacity = 0.3;
  $("status").textContent = "preparing the video…";
  try {
    const found = await ask("source", { clip: wanted.clip, convert });
    if (clip !== wanted) return;
    source = found;
    video.src = `${address(found.route, found.query)}#t=${found.start}`;
    video.style.opacity = 1;
    video.play().catch(() => {}); // a browser may want a key or click first
    $("status").textContent = clip.label === null ? "" : `you said ${clip.label ? "yes" : "no"}`;
    const next = list.find((item) => item.clip !== wanted.clip);
    if (next) ask("prepare", { clip: next.clip }, {}).catch(() => {});
  } catch (error) {
    if (clip === wanted) $("status").textContent = error.message;
  }
}

async function open(id) {
  const found = id ? await ask("clip", { ...who, clip: id }) : null;
  [clip, source] = [found, null];
  $("list").replaceChildren(...list.map((item) => {
    const why = item.sample ? " · random sample" : item.score === null ? "" : ` · ${item.score.toFixed(2)}`;
    const text = `${item.recording} · ${clock(item.start)}${why}`;
    return element("li", {}, element("button", { ariaCurrent: item.clip === id, onclick: act(() => open(item.clip)) }, text));
  }));
  $("heading").textContent = similar ? "Similar clips" : "Queue";
  $("back").hidden = !similar;
  $("title").textContent = clip ? `${clip.recording}, ${clock(clip.start)} to ${clock(clip.end)}` : "Every clip is labelled.";
  if (!clip) return video.pause();
  draw();
  play();
}

async function show(queue, id) {
  $("counts").textContent = `${queue.labelled} of ${queue.all} clips labelled, ${queue.yes} yes`;
  if (!similar || !list.length) [list, similar] = [queue.clips, false];
  await open(id ?? list[0]?.clip);
}

const label = (value) => act(async () => {
  if (!clip) return;
  const queue = await ask("label", {}, { ...who, clip: clip.clip, value });
  list = list.filter((item) => item.clip !== clip.clip);
  await show(queue);
});
const actions = {
  yes: label(true),
  no: label(false),
  undo: act(async () => {
    const queue = await ask("undo", {}, who);
    if (!queue.undone) throw new Error("There is nothing to undo.");
    await show(queue, queue.undone);
  }),
  skip: act(() => list.length && open(list[(list.findIndex((item) => item.clip === clip.clip) + 1) % list.length].clip)),
  more: act(async () => {
    if (!clip) return;
    const { clips } = await ask("similar", { clip: clip.clip });
    if (!clips.length) throw new Error("There is no other clip.");
    [list, similar] = [clips, true];
    await open(list[0].clip);
  }),
  back: act(async () => {
    similar = false;
    await show(await ask("queue", who));
  }),
  moment: act(() => {
    const times = (clip?.shots ?? []).filter((shot) => shot.relied).flatMap((shot) => shot.times).sort((a, b) => a - b);
    if (times.length) seek(times.find((time) => time > now() + 0.5) ?? times[0]);
  }),
};
for (const [id, action] of Object.entries(actions)) $(id).onclick = () => (document.activeElement.blur(), action());
const keys = { y: "yes", n: "no", u: "undo", s: "skip", m: "more", q: "back", r: "moment" };
onKeys({
  ...Object.fromEntries(Object.entries(keys).map(([key, name]) => [key, () => who && actions[name]()])),
  " ": () => (video.paused ? video.play().catch(() => {}) : video.pause()),
  ArrowLeft: () => clip && seek(now() - 10),
  ArrowRight: () => clip && seek(now() + 10),
});

$("timeline").onclick = (event) => {
  const { x } = new DOMPoint(event.clientX, 0).matrixTransform($("timeline").getScreenCTM().inverse());
  if (clip) seek(clip.start + ((x - LEFT) / WIDTH) * (clip.end - clip.start));
};
video.ontimeupdate = () => {
  if (!source) return;
  $("head").setAttribute("transform", `translate(${place(now())})`);
  if (now() >= clip.end) video.pause();
};
video.onplay = () => source && now() >= clip.end && seek(clip.start);
video.onerror = () => (source?.route === "lesson" ? play(true) : ($("status").textContent = "This browser cannot play the clip."));

const start = act(async () => {
  const given = { coder: $("coder").value, concept: $("concept").value };
  const queue = await ask("queue", given);
  [who, similar] = [given, false];
  history.replaceState(null, "", `#${new URLSearchParams(who)}`);
  $("work").hidden = false;
  document.activeElement.blur();
  await show(queue);
});
$("who").onsubmit = (event) => (event.preventDefault(), start());
const kept = new URLSearchParams(location.hash.slice(1));
$("coder").value = kept.get("coder") ?? "";
$("concept").value = kept.get("concept") ?? "useful";
if (kept.get("coder")) start();
else $("coder").focus();
