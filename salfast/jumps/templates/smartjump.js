// A timeline with jump-back suggestions, for any <video>. Keys 1 to 3, or a click, take one.
//   const stop = smartJump(videoElement, container, { endpoint, video, user, token });
function smartJump(media, container, { endpoint, video, user, token }) {
  const listening = new AbortController();
  const on = (target, type, action) => target.addEventListener(type, action, { signal: listening.signal });
  const add = (parent, tag, style) => Object.assign(parent.appendChild(document.createElement(tag)), { style });
  const clock = (t) => `${Math.floor(t / 60)}:${String(Math.floor(t % 60)).padStart(2, "0")}`;
  const percent = (t) => `${100 * t / media.duration}%`;

  const root = add(container, "div", "");
  const track = add(root, "div", "position:relative;height:26px;margin:8px 0;background:#dde2e8;cursor:pointer");
  const played = add(track, "div", "height:100%;width:0;background:#9bc9f0");
  const row = add(root, "div", "display:flex;flex-wrap:wrap;gap:8px;min-height:2.2em");
  const marks = [0, 1, 2].map(() =>
    add(track, "div", "position:absolute;top:0;height:100%;min-width:10px;background:#b4530c;color:#fff;" +
      "border-right:1px solid #fff;text-align:center;font:bold 12px/26px sans-serif"));
  const buttons = marks.map(() => Object.assign(add(row, "button", ""), { type: "button" }));
  const problem = Object.assign(add(row, "span", ""), { role: "status" });
  let offers = [], askedAt = null, request = 0, last = null;

  function show(found) {
    offers = found;
    marks.forEach((mark, i) => {
      const offer = offers[i];
      mark.hidden = buttons[i].hidden = !offer;
      if (!offer) return;
      Object.assign(mark.style, { left: percent(offer.start), width: percent(offer.end - offer.start) });
      mark.textContent = i + 1;
      buttons[i].textContent = `${i + 1} · back to ${clock(offer.position)} (${Math.round(100 * offer.probability)}%)`;
    });
  }

  async function refresh(force) {
    const position = media.currentTime;
    played.style.width = percent(position);
    if (!force && askedAt !== null && Math.abs(position - askedAt) < 2) return;
    askedAt = position;
    const mine = ++request, recent = last && Date.now() - last.at < 300000 ? last.jump : {};
    const query = { video, position, last_action: media.paused ? "pause" : "play", ...(user && { user }), ...recent };
    try {
      const headers = token ? { Authorization: `Bearer ${token}` } : {};
      const reply = await fetch(`${endpoint}?${new URLSearchParams(query)}`, { headers });
      const { suggestions } = await reply.json();
      if (mine === request) show([...suggestions]), problem.textContent = "";
    } catch {
      if (mine === request) show([]), problem.textContent = "No suggestions: the server did not give any.";
    }
  }

  function take(i) {
    if (!offers[i]) return;
    last = { at: Date.now(), jump: { last_start: media.currentTime, last_end: offers[i].position } };
    media.currentTime = offers[i].position;
  }

  buttons.forEach((button, i) => on(button, "click", () => take(i)));
  on(track, "click", (event) => {
    const box = track.getBoundingClientRect(), mark = marks.indexOf(event.target);
    if (mark >= 0) take(mark);
    else if (media.duration) media.currentTime = media.duration * (event.clientX - box.left) / box.width;
  });
  on(document, "keydown", (event) => {
    const typing = event.target.isContentEditable || event.target.matches("input:not([type=range]), textarea");
    if (!typing && !event.ctrlKey && !event.metaKey && !event.altKey && /^[123]$/.test(event.key)) {
      event.preventDefault();
      take(event.key - 1);
    }
  });
  on(media, "timeupdate", () => refresh(false));
  for (const type of ["seeked", "pause", "loadedmetadata"]) on(media, type, () => refresh(true));
  show([]);
  refresh(true);
  return () => (listening.abort(), root.remove());
}
