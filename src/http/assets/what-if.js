// The "What if" view: the plan follows the form.

import { Latest, call } from "./api.js";
import { byId, chosen, counted, element, markField, sayProblem, unmarkFields } from "./dom.js";
import * as draft from "./draft.js";
import { savedToken } from "./token.js";

// How long typing must pause. Paths are listed from storage, so half of one is worth more patience.
const PAUSE_MS = 60;
const PATHS_PAUSE_MS = 500;
const MAX_INPUT_SHOWN = 300;

// The only markup that the page parses is the server's report, in which every name is escaped.
const reportPolicy = window.trustedTypes?.createPolicy("report", { createHTML: (html) => html });
const planning = new Latest();
const tuning = new Latest();
let pause;
let started;

export async function start() {
  started ??= call("v1/planners").then((text) => {
    draft.offer(JSON.parse(text).planners);
    changed(0);
  });
  try {
    await started;
  } catch (error) {
    started = undefined;
    showProblem(error);
  }
}

export async function tryAgain(spec) {
  await start();
  draft.load(spec);
  changed(0);
  location.hash = "#what-if";
}

function changed(pauseMs) {
  planning.abandon();
  tuning.abandon();
  draft.showFields();
  byId("report").classList.add("stale");
  byId("tuned").textContent = byId("export-note").textContent = "";
  clearTimeout(pause);
  pause = setTimeout(() => planning.run(fetchReport, showReport, showFailure), pauseMs);
}

async function fetchReport(signal) {
  showExport();
  return draft.hasInput() ? call("v1/report", { body: draft.specBody(draft.settings()), signal }) : null;
}

function reportNodes(page) {
  // Without the head, whose style sheet this page has under its own policy.
  const content = page.slice(page.indexOf("<main>"));
  const main = new DOMParser().parseFromString(reportPolicy?.createHTML(content) ?? content, "text/html").body.firstChild;
  main.querySelector("h1").remove();
  return main.childNodes;
}

function showReport(page) {
  clearProblem();
  const report = byId("report");
  report.replaceChildren(...(page ? reportNodes(page) : [placeholder("Give an input, and its plan appears here.")]));
  report.classList.remove("stale");
  const tasks = report.querySelector(".figures dd")?.textContent;
  const warnings = report.querySelectorAll(".warning").length;
  byId("count").textContent = page ? `${tasks} ${tasks === "1" ? "task" : "tasks"}, ${counted(warnings, "warning")}` : "";
}

const placeholder = (text) => element("p", { className: "empty" }, text);

// The last plan goes, since it is not the plan of what the form now says.
function showFailure(problem) {
  const isMarked = showProblem(problem);
  byId("report").replaceChildren(placeholder(isMarked ? "There is no plan until the marked field is fixed." : "There is no plan."));
  byId("report").classList.remove("stale");
  byId("count").textContent = "No plan";
}

function clearProblem() {
  unmarkFields(byId("draft"));
  sayProblem(byId("result-error"), "");
}

// Whether it is shown beside a field.
function showProblem({ message, field = "" }) {
  clearProblem();
  const control = draft.controlAt(field);
  if (control) markField(control, message);
  else sayProblem(byId("result-error"), message);
  return Boolean(control);
}

function tune() {
  const ask = (signal) => call("v1/tune", { body: draft.specBody({ ...draft.settings(), tasks: draft.tasksWanted() }), signal });
  const show = (text) => {
    const tuned = JSON.parse(text);
    draft.apply(tuned);
    changed(0);
    byId("tuned").textContent = `These settings give ${counted(tuned.splits, "task")}. ${tuned.reason ?? ""}`;
  };
  const showError = (problem) => {
    byId("tuned").textContent = "";
    showProblem(problem);
  };
  if (!draft.hasInput()) return showProblem({ message: "Give an input first.", field: "inputs" });
  byId("tuned").textContent = "Searching…";
  tuning.run(ask, show, showError);
}

const shellWord = (text) => (/^[\w.,:=/@%+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

const EXPORTS = {
  flags() {
    const { conf = {}, tasks } = draft.settings();
    const flag = ([key, value]) => {
      const name = draft.planner()?.flag ?? (key.startsWith("spark.") ? "--conf" : "-D");
      return `${name}${name === "-D" ? "" : " "}${shellWord(`${key}=${value}`)}`;
    };
    return [...(tasks ? [`--tasks ${tasks}`] : []), ...Object.entries(conf).map(flag)].join(" ");
  },
  curl(maxInput) {
    const token = savedToken() ? ' -H "Authorization: Bearer $SPLITPLAN_TOKEN"' : "";
    const url = shellWord(new URL("v1/plan", location.href).href);
    // JSON on one line can never be the line that ends the here-document.
    return `curl ${url}${token} --data-binary @- <<'SPEC'\n${draft.specText(maxInput)}\nSPEC\n`;
  },
  spec: (maxInput) => draft.specText(maxInput),
};

function showExport() {
  let text = null;
  try {
    if (draft.hasInput()) text = EXPORTS[chosen("export")](MAX_INPUT_SHOWN);
  } catch {
    // The fault is shown beside its field.
  }
  byId("export").textContent = text === null ? "Nothing yet." : text || "No flags: every setting has its default.";
  byId("copy").disabled = !text;
  byId("submit").disabled = text === null;
}

function copy() {
  const text = EXPORTS[chosen("export")]();
  // `navigator.clipboard` is missing on a page that came over plain HTTP from another machine.
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  byId("export-note").textContent = isCopied ? "Copied." : "This browser did not let the page copy.";
}

async function submit() {
  byId("submit").disabled = true;
  try {
    await call("v1/jobs", { body: draft.specBody(draft.settings()) });
    dispatchEvent(new Event("submitted"));
  } catch (problem) {
    showProblem(problem);
  }
  showExport();
}

byId("draft").addEventListener("input", ({ target }) => changed(target.id === "paths" ? PATHS_PAUSE_MS : PAUSE_MS));
byId("tune").addEventListener("click", tune);
byId("tasks").addEventListener("keydown", ({ key }) => key === "Enter" && tune());
byId("export-form").addEventListener("input", () => {
  byId("export-note").textContent = "";
  showExport();
});
byId("copy").addEventListener("click", copy);
byId("submit").addEventListener("click", submit);
