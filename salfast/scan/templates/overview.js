// The overview holds every recording as data, and draws one page of rows at a time.
(() => {
  const PAGE = 50;
  const [NAME, STATUS, LENGTH, FRAMES, DIFFERENCE, STILL, CUTS, SPARK, LINK, CLOCK, NOTE] = Array(11).keys();
  const $ = (id) => document.getElementById(id);
  const all = JSON.parse($("data").textContent);
  const headers = [...document.querySelectorAll("th:has(button)")];
  let rows = all, first = 0;

  function cell(row, text, className = "") {
    return Object.assign(row.insertCell(), { textContent: text ?? "", className });
  }

  function sparkline(digits) {
    const space = "http://www.w3.org/2000/svg";
    const svg = document.createElementNS(space, "svg"), path = document.createElementNS(space, "path");
    svg.setAttribute("viewBox", `0 0 ${digits.length} 35`);
    svg.setAttribute("preserveAspectRatio", "none");
    path.setAttribute("d", `M0 35${[...digits].map((d) => `V${35 - parseInt(d, 36)}h1`).join("")}V35z`);
    svg.append(path);
    return svg;
  }

  function draw() {
    $("rows").replaceChildren();
    for (const item of rows.slice(first, first + PAGE)) {
      const row = $("rows").insertRow();
      const name = cell(row, item[LINK] ? "" : item[NAME]);
      cell(row, item[STATUS], item[STATUS] === "done" ? "" : "flaw").style.whiteSpace = "nowrap";
      if (!item[LINK]) {
        cell(row, item[NOTE], "soft").colSpan = 6;
        continue;
      }
      name.append(Object.assign(document.createElement("a"), { href: item[LINK], textContent: item[NAME] }));
      const still = item[STILL] === null ? null : `${Math.round(100 * item[STILL])}%`;
      for (const text of [item[CLOCK], item[FRAMES].toLocaleString("en"), item[DIFFERENCE]?.toFixed(2), still, item[CUTS]]) {
        cell(row, text, "number");
      }
      cell(row).append(sparkline(item[SPARK]));
    }
    const last = Math.min(first + PAGE, rows.length);
    $("shown").textContent = rows.length ? `${first + 1}–${last} of ${rows.length.toLocaleString("en")}` : "No match";
    $("previous").disabled = first === 0;
    $("next").disabled = last === rows.length;
  }

  function filter() {
    const words = $("filter").value.toLowerCase().split(/\s+/);
    rows = all.filter((item) => {
      const text = `${item[NAME]} ${item[STATUS]}`.toLowerCase();
      return words.every((word) => text.includes(word));
    });
    first = 0;
    draw();
  }

  headers.forEach((header, column) => header.addEventListener("click", () => {
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    for (const other of headers) other.ariaSort = null;
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    const compare = column < LENGTH ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
    all.sort((a, b) => (a[column] === null) - (b[column] === null) || sign * compare(a[column], b[column]));
    filter();
  }));
  $("filter").addEventListener("input", filter);
  $("previous").addEventListener("click", () => { first -= PAGE; draw(); });
  $("next").addEventListener("click", () => { first += PAGE; draw(); });
  draw();
})();
