// What interactive pages share: asking the server, and building elements whose text stays text.
const token = new URLSearchParams(location.search).get("token");
const $ = (id) => document.getElementById(id);
const address = (route, query = {}) => `${route}?${new URLSearchParams({ ...query, token })}`;

async function ask(route, query, body) {
  const plain = body !== undefined && !(body instanceof Blob);
  let response;
  try {
    response = await fetch(address(route, query), {
      method: body === undefined ? "GET" : "POST",
      headers: plain ? { "content-type": "application/json" } : {},
      body: plain ? JSON.stringify(body) : body,
    });
  } catch {
    throw new Error("The server does not answer, and nothing was saved.");
  }
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(typeof answer.detail === "string" ? answer.detail : `The server refused (${response.status}).`);
  return answer;
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Actions run one after another, so that quick keys act on what the one before has shown.
let lastAction = Promise.resolve();
const act = (action) => (...given) => {
  lastAction = lastAction.then(async () => {
    try {
      $("problem").textContent = "";
      await action(...given);
    } catch (error) {
      $("problem").textContent = error.message;
    }
  });
};

function onKeys(actions) {
  addEventListener("keydown", (event) => {
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    const typing = event.target.matches("input:not([type=file]), select, textarea");
    const pressing = event.target.matches("button, a, video") && [" ", "Enter"].includes(event.key);
    const held = event.repeat && !event.key.startsWith("Arrow");
    if (action && !typing && !pressing && !event.ctrlKey && !event.metaKey && !event.altKey) {
      event.preventDefault();
      if (!held) action();
    }
  });
}
