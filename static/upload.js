// Uploads files in batches. Each request has a line of JSON that lists its files, and then their bytes.

const PAGE_FILES = 500;
const PAGE_BYTES = 32 * 2 ** 20;
const LARGEST = 5 * 2 ** 30;
const UNFINISHED = "warmset-upload-1"; // In localStorage: the push of the last upload, and the pages that it has.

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
    const next = await upload(await chosen());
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

async function chosen() {
  const files = allChosen();
  const leftOut = new Set(leavesOut() ? (await fetchPlan(files)).suspect.map(([position]) => position) : []);
  return files.filter((_, position) => !leftOut.has(position));
}

function leavesOut() {
  return document.getElementById("leave-out").checked;
}

function fetchPlan(files) {
  const dataset = `${form.elements.team.value}/${form.elements.name.value.trim()}`;
  const list = JSON.stringify(files.map(([path, file]) => [path, file.size]));
  return send("POST", `${form.dataset.plan}?${new URLSearchParams({ dataset })}`, new Blob([list]));
}

// In path order, so that the pages are the same each time that these files are chosen.
function allChosen() {
  const files = [...form.querySelectorAll("[type=file]")].flatMap((input) => [...input.files]);
  const named = files.map((file) => [file.webkitRelativePath.split("/").slice(1).join("/") || file.name, file]);
  const seen = new Set();
  for (const [path, file] of named) {
    if (seen.has(path)) throw new Error(`Two of the files are named ${path}. Leave one out.`);
    if (file.size > LARGEST) throw new Error(`${path} is over 5 GiB, the most for a browser. Use warmset push.`);
    seen.add(path);
  }
  if (!named.length) throw new Error("Choose some files, or a folder.");
  return named.sort(([a], [b]) => (a < b ? -1 : 1));
}

async function upload(files) {
  form.elements.csrfmiddlewaretoken.value = csrfToken();
  const earlier = JSON.parse(localStorage.getItem(UNFINISHED)) ?? {};
  const stamps = inPages(files).map(stampOf);
  const goesOn = earlier.stamps?.length && earlier.stamps.every((stamp, number) => stamp === stamps[number]);
  const { url, id, resumed } = await send("POST", `${form.action}?resume=${goesOn ? earlier.id : 0}`, new FormData(form));
  document.getElementById("upload-resumed").hidden = !resumed;
  const pages = inPages(files).map((page) => {
    const list = JSON.stringify(page.map(([path, file]) => [path, file.size]));
    return new Blob([list, "\n", ...page.map(([, file]) => file)]);
  });
  Object.assign(progress, { max: pages.reduce((sum, page) => sum + page.size, 0), value: 0, hidden: false });
  let sent = 0;
  for (const [number, page] of pages.entries()) {
    if (!resumed || number >= earlier.stamps.length) {
      await send("PUT", `${url}${number}/`, page, ({ loaded }) => (progress.value = sent + loaded));
      localStorage.setItem(UNFINISHED, JSON.stringify({ id, stamps: stamps.slice(0, number + 1) }));
    }
    progress.value = sent += page.size;
  }
  const job = await send("POST", `${url}?pages=${pages.length}`);
  localStorage.removeItem(UNFINISHED);
  return job.url;
}

// A 64-bit FNV-1a hash of a page's names, sizes and times. It tells whether the page is the one that was sent before.
function stampOf(page) {
  let hash = 0xcbf29ce484222325n;
  for (const character of JSON.stringify(page.map(([path, file]) => [path, file.size, file.lastModified]))) {
    hash = BigInt.asUintN(64, (hash ^ BigInt(character.codePointAt(0))) * 0x100000001b3n);
  }
  return hash.toString(36);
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
      throw new Error(detail ?? "The upload broke off, and made no version. Try again: it resumes.", { cause: html });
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
