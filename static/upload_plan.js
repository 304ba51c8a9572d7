// Shows what an upload would add, change and keep, before anything is sent. upload.js is loaded first.

const LARGEST_HASHED = 256 * 2 ** 20; // A browser hashes only what it holds in memory.
const planBox = document.getElementById("upload-plan");
const suspectBox = document.getElementById("upload-suspect");
const hashes = new WeakMap();
let planNumber = 0;

form.addEventListener("change", showPlan);

async function showPlan() {
  const number = ++planNumber;
  let lines = [];
  try {
    const files = allChosen();
    const plan = await fetchPlan(files);
    if (number !== planNumber) return;
    showSuspects(plan);
    if (form.elements.name.value.trim()) lines = await describe(plan, files, () => number !== planNumber);
  } catch {
    if (number === planNumber) suspectBox.hidden = true; // Sending the form reports the cause.
  }
  if (number !== planNumber) return;
  planBox.replaceChildren(...lines.map((line) => Object.assign(document.createElement("li"), { textContent: line })));
  planBox.hidden = !lines.length;
}

function showSuspects(plan) {
  const names = [...new Set(plan.suspect.map(([, name]) => name))];
  suspectBox.querySelector("code").textContent = some(names, names.length);
  suspectBox.hidden = !names.length;
}

async function describe(plan, files, isOutdated) {
  const leftOut = new Set(leavesOut() ? plan.suspect.map(([position]) => position) : []);
  const groups = { added: plan.added, changed: plan.changed, same: [], unknown: [], others: [] };
  for (const [position, sha256] of plan.same_size) {
    if (isOutdated()) return [];
    const own = sha256 && (await hashOf(files[position][1]));
    groups[own ? (own === sha256 ? "same" : "changed") : "unknown"].push(position);
  }
  const paths = (positions) => positions.filter((position) => !leftOut.has(position)).map((position) => files[position][0]);
  const line = (label, names, total = names.length) => total && `${label}: ${total.toLocaleString("en")} (${some(names, total)})`;
  const known = new Set([...plan.changed, ...plan.same_size.map(([position]) => position)]);
  const dropped = [...leftOut].filter((position) => known.has(position)).map((position) => files[position][0]);
  const keeps = form.elements.on_latest.checked;
  const others = line(keeps ? `Kept from ${plan.latest}, though not chosen` : "Removed", [...plan.other_paths, ...dropped], plan.others + dropped.length);
  return [
    line("Added", paths(groups.added)),
    line("Changed", paths(groups.changed)),
    line("Unchanged", paths(groups.same)),
    line("Of the same size, and compared after the upload", paths(groups.unknown)),
    others && others + (keeps ? ". To remove them, untick “Keep the files of the latest version”." : ""),
  ].filter(Boolean);
}

function some(names, total) {
  return names.slice(0, 5).join(", ") + (total > 5 ? ", …" : "");
}

// Over plain HTTP, other than from this machine, a browser offers no hashing.
async function hashOf(file) {
  if (!crypto.subtle || file.size > LARGEST_HASHED) return null;
  if (!hashes.has(file)) {
    const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await file.arrayBuffer()));
    hashes.set(file, [...digest].map((byte) => byte.toString(16).padStart(2, "0")).join(""));
  }
  return hashes.get(file);
}
