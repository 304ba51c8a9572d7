// Uploads files in batches. Each request has a line of JSON that lists its files, and then their bytes.

const PAGE_FILES = 500;
const PAGE_BYTES = 32 * 2 ** 20;
const LARGEST = 5 * 2 ** 30;

const form = document.getElementById("upload");
const problem = document.getElementById("upload-problem");
const waiting = document.getElementById("upload-waiting");
const progress = form.querySelector("progress");
const button = form.querySelector("button");
let sending = false;

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  problem.hidden = button.disabled = sending = true;
  try {
    const next = await upload(chosen());
    sending = false;
    await untilFinished(next);
    button.disabled = false;
    location.assign(next);
  } catch (error) {
    problem.textContent = error.message;
    if (error.cause) problem.innerHTML = error.cause; // The hub's own text, escaped and with links.
    problem.hidden = button.disabled = sending = false;
  }
  progress.hidden = true;
});

addEventListener("beforeunload", (event) => sending && event.preventDefault());

function chosen() {
  const files = [...form.querySelectorAll("[type=file]")].flatMap((input) => [...input.files]);
  const named = files.map((file) => [file.webkitRelativePath.split("/").slice(1).join("/") || file.name, file]);
  const seen = new Set();
  for (const [path, file] of named) {
    if (seen.has(path)) throw new Error(`Two of the files are named ${path}. Leave one out.`);
    if (file.size > LARGEST) throw new Error(`${path} is over 5 GiB, the most for a browser. Use warmset push.`);
    seen.add(path);
  }
  if (!named.length) throw new Error("Choose some files, or a folder.");
  return named;
}

async function upload(files) {
  form.elements.csrfmiddlewaretoken.value = csrfToken();
  const { url } = await send("POST", form.action, new FormData(form));
  const pages = inPages(files).map((page) => {
    const list = JSON.stringify(page.map(([path, file]) => [path, file.size]));
    return new Blob([list, "\n", ...page.map(([, file]) => file)]);
  });
  Object.assign(progress, { max: pages.reduce((sum, page) => sum + page.size, 0), value: 0, hidden: false });
  let sent = 0;
  for (const [number, page] of pages.entries()) {
    await send("PUT", `${url}${number}/`, page, ({ loaded }) => (progress.value = sent + loaded));
    sent += page.size;
  }
  return (await send("POST", `${url}?pages=${pages.length}`)).url;
}

// Wait here for the job that makes the version, so that the form and its files are still there if that fails.
async function untilFinished(url) {
  progress.removeAttribute("value");
  for (let job; !(job = await send("GET", url)).finished; ) {
    if (job.waiting_for) return; // The job's page says what for.
    await new Promise((resolve) => setTimeout(resolve, 300));
  }
}

function inPages(files) {
  const pages = [];
  let bytes = Infinity;
  for (const item of files) {
    if (bytes + item[1].size > PAGE_BYTES || pages.at(-1).length === PAGE_FILES) {
      pages.push([]);
      bytes = 0;
    }
    pages.at(-1).push(item);
    bytes += item[1].size;
  }
  return pages;
}

async function send(method, url, data, onProgress) {
  // A hub that refuses a large page hangs up before it has all been sent, and the browser may then hide the refusal.
  for (let breaks = method === "POST" ? 0 : 3; ; ) {
    const request = await sendOnce(method, url, data, onProgress);
    const busy = request.status === 503 && request.getResponseHeader("Retry-After");
    waiting.hidden = !busy;
    if (request.status === 200) return request.response;
    if (request.status === 413 && !request.response?.detail) {
      throw new Error("A proxy in front of the hub refused the upload as too large. Ask for its body size limit to be raised.");
    }
    if (!busy && (request.status || !breaks--)) {
      const { detail, html } = request.response ?? {};
      throw new Error(detail ?? "The upload broke off, and made no version. Try again.", { cause: html });
    }
    await new Promise((resolve) => setTimeout(resolve, spread(busy || 2)));
  }
}

// fetch() cannot report an upload's progress.
function sendOnce(method, url, data, onProgress) {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open(method, url);
    request.responseType = "json";
    request.setRequestHeader("Accept", "application/json");
    request.setRequestHeader("X-CSRFToken", csrfToken());
    request.upload.onprogress = onProgress;
    request.onloadend = () => resolve(request);
    request.send(data);
  });
}
