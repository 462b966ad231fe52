// The labelled boxes of what the viewport shows, as [class, x0, y0, x1, y1] in painting order.
// docs/models/layout.md states these rules in words.
() => {
  const [BACKGROUND, HEADING, MENU, LIST, TEXT, IMAGE] = [0, 1, 2, 3, 4, 5];
  const SMALLEST_IMAGE = 28;  // anything less is an icon
  const NAVIGATION = new RegExp(
    "(^|[\\s_-])(nav|navbar|navigation|menu|menubar|sidebar|sphinxsidebar|sidenav|breadcrumbs?" +
    "|pagination|pager|related|tabs|toolbar|navheader|navfooter|docnav|tocset)($|[\\s_-])", "i");
  const BUTTON = "button, select, input, [role=button], a.btn, a.button, a.mdl-button";
  const viewport = [0, 0, innerWidth, innerHeight];
  const root = document.documentElement;

  const cached = (compute) => {
    const known = new Map();
    return (key) => known.has(key) ? known.get(key) : known.set(key, compute(key)).get(key);
  };
  const corners = (r) => [r.left, r.top, r.right, r.bottom];
  const meet = (a, b) => a.map((v, i) => (i < 2 ? Math.max : Math.min)(v, b[i]));
  const join = (a, b) => a.map((v, i) => (i < 2 ? Math.min : Math.max)(v, b[i]));
  const grow = (b, x, y) => [b[0] - x, b[1] - y, b[2] + x, b[3] + y];
  const solid = (b) => b[2] - b[0] > 2 && b[3] - b[1] > 2;
  const style = cached((e) => getComputedStyle(e));
  const box = cached((e) => corners(e.getBoundingClientRect()));
  const top = (e) => e === root || e === document.body;
  const shown = cached((e) => e.checkVisibility({opacityProperty: true, visibilityProperty: true}));
  const alpha = (colour) => colour.startsWith("rgba") ? parseFloat(colour.split(",")[3]) : 1;
  const opaque = (e) => alpha(style(e).backgroundColor) > 0.7 && style(e).opacity > 0.7;
  const pinned = (e) => ["fixed", "sticky"].includes(style(e).position);
  const clip = cached((e) => {
    if (top(e)) return viewport;
    const outer = style(e).position === "fixed" ? viewport : clip(e.parentElement);
    return style(e).overflow === "visible" || style(e).display === "inline"
      ? outer : meet(outer, box(e));
  });
  const layer = cached((e) =>
    top(e) ? 0 : pinned(e) ? 1 + Math.max(0, parseInt(style(e).zIndex) || 0) : layer(e.parentElement));
  const block = cached((e) =>
    !top(e) && ["inline", "contents"].includes(style(e).display) ? block(e.parentElement) : e);
  const letters = cached((e) => e.textContent.replace(/\s/g, "").length);
  const linked = cached((e) => e.closest("a[href]") ? 1 :
    [...e.querySelectorAll("a[href]")].reduce((n, a) => n + letters(a), 0) / (letters(e) || 1));

  // Hidden if something opaque lies over each of three points along the box.
  const covered = (e, b) => [0.5, 0.1, 0.9].every((t) => {
    const x = b[0] + t * (b[2] - b[0]), y = b[1] + t * (b[3] - b[1]);
    for (const over of document.elementsFromPoint(x, y)) {
      if (e.contains(over) || over.contains(e)) return false;
      if (opaque(over) || over.tagName === "IMG") return true;
    }
    return false;
  });

  const navigation = cached((e) => {
    if (top(e)) return false;
    const [x0, y0, x1, y1] = box(e);
    const named = e.matches("nav, aside, header, footer, [role=navigation], #header, #footer") ||
      NAVIGATION.test(`${e.id} ${e.getAttribute("class")}`);
    const wrapsPage = x1 - x0 > 0.5 * innerWidth && y1 - y0 > 600;
    return (named && !wrapsPage) || navigation(e.parentElement);
  });

  // MENU or LIST, or nothing where the list only arranges other content.
  const listClass = cached((list) => {
    const items = [...list.children].filter((item) => solid(box(item)));
    if (!items.length) return null;
    const links = linked(list) > 0.6;
    const inRow = items.length > 1 && box(items[1])[1] < box(items[0])[3] - 6;
    const marked = style(items[0]).display === "list-item" &&
      (style(items[0]).listStyleType !== "none" || style(items[0]).listStyleImage !== "none");
    if (links && (inRow || navigation(list))) return letters(list) / items.length < 400 ? MENU : null;
    if (inRow || (!marked && list.querySelector("h1, h2, h3, h4"))) return null;
    return marked || links || (list.tagName !== "DL" && items.length > 2 &&
      !list.querySelector("p, div")) ? LIST : null;
  });
  const outermostList = cached((e) => top(e) ? null : outermostList(e.parentElement) ||
    (e.matches("ul, ol, .toc dl") && listClass(e) ? e : null));

  // The class of an element's text, and the element whose text shares one box with it.
  const bodySize = parseFloat(style(document.querySelector("p") || document.body).fontSize);
  const classify = cached((e) => {
    const own = block(e), list = outermostList(e), heading = e.closest("h1, h2, h3, h4, h5, h6");
    const stated = e.closest("[data-label]");
    if (stated) return [Number(stated.dataset.label), stated];
    if (heading) return [HEADING, own];
    if (list && !e.closest("pre")) return [listClass(list), list];
    if (e.closest(BUTTON)) return [MENU, e.closest(BUTTON)];
    if (navigation(e) && linked(own) > 0.6) {
      const row = own.parentElement, [x0, y0, x1, y1] = box(row);
      const onlyLinks = [...row.children].every((child) => child.tagName === "A");
      return [MENU, onlyLinks && Math.min(x1 - x0, y1 - y0) < 320 ? row : own];
    }
    const large = parseFloat(style(own).fontSize) >= Math.max(24, 1.5 * bodySize);
    return [large && letters(own) < 80 ? HEADING : TEXT, e.closest("pre") || own];
  });

  const painted = [], groups = [], latest = new Map(), floats = [];
  const paint = (e, label, b, rank) => {
    b = meet(b, clip(e));
    if (solid(b) && !covered(e, b)) painted.push([layer(e), rank, label, ...b]);
  };
  const range = document.createRange();
  const addText = (node, e) => {
    range.selectNodeContents(node);
    const lines = [...range.getClientRects()].map(corners).filter((b) => solid(meet(b, clip(e))));
    if (!lines.length || !shown(e) || alpha(style(e).color) < 0.1) return;
    const [label, owner] = classify(e);
    // Loose text on either side of other blocks makes two regions.
    let group = latest.get(owner);
    const apart = group && label === TEXT && owner.tagName !== "PRE" &&
      lines[0][1] - group.lines.at(-1)[3] > 1.2 * (lines[0][3] - lines[0][1]);
    if (!group || apart) {
      latest.set(owner, group = {e: owner, label, lines: []});
      groups.push(group);
    }
    group.lines.push(...lines);
  };
  const visit = (e) => {
    const b = box(e), far = b[1] > innerHeight + 50 || b[3] < -50;
    const outer = top(e) || top(e.parentElement) || top(e.parentElement.parentElement);
    if (far && solid(b) && !outer) return;  // outer elements may hold fixed ones
    const s = style(e);
    if (s.display === "none") return;
    if (!far && shown(e)) {
      const large = Math.min(b[2] - b[0], b[3] - b[1]) >= SMALLEST_IMAGE;
      if (s.float !== "none") floats.push([e, b]);
      if (pinned(e) && opaque(e)) paint(e, BACKGROUND, b, 0);
      if (e.matches("img, svg, canvas, video, object")) {
        const broken = e.tagName === "IMG" && !e.naturalWidth;
        if (large && !broken) paint(e, IMAGE, b, 2);
        return;
      }
      if (large && /\.jpe?g/.test(s.backgroundImage) && /cover|100%/.test(s.backgroundSize)) {
        paint(e, IMAGE, top(e) ? viewport : b, 0.5);
      } else if (large && opaque(e) && !top(e) && painted.some((p) => p[1] === 0.5 &&
          p[0] === layer(e) && solid(meet(p.slice(3), b)))) {
        paint(e, BACKGROUND, b, 0.6);  // a panel over a backdrop
      }
      if (e.matches(BUTTON)) paint(e, MENU, b, 3);
    }
    for (const node of e.childNodes) {
      if (node.nodeType === Node.ELEMENT_NODE) visit(node);
      else if (node.nodeType === Node.TEXT_NODE && node.data.trim()) addText(node, e);
    }
  };
  visit(document.body);

  for (const {e, label, lines} of groups) {
    const whole = lines.reduce(join), size = parseFloat(style(e).fontSize);
    if (label === LIST && style(e).direction === "rtl") whole[2] += size;  // room for the bullets
    else if (label === LIST) whole[0] -= size;
    const wraps = floats.some(([f, b]) => !e.contains(f) && !f.contains(e) && solid(meet(b, whole)));
    // A list's pictures lie over it; other text lies over pictures.
    const rank = label === LIST || (label !== HEADING && e.querySelector("img")) ? 1 : 3;
    if (wraps) for (const line of lines) paint(e, label, grow(line, 2, size / 3), rank);
    else paint(e, label, grow(whole, 3, 3), rank + (label === HEADING) / 2);
  }
  return painted.sort((a, b) => a[0] - b[0] || a[1] - b[1]).map((p) => p.slice(2));
}
