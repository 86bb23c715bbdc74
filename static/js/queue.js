// The stuck queue's counts that no shared region can hold: "Mine", and the browser tab's title.

export function followQueueCounts() {
  const show = () => {
    const counts = document.getElementById("queue-counts")?.dataset;
    if (!counts) return;
    const mine = document.getElementById("mine-count");
    const owners = new Map(JSON.parse(counts.owners ?? "[]"));
    if (mine) mine.textContent = owners.get(mine.dataset.owner) ?? "0";
    document.title = (counts.prefix ?? "") + document.title.replace(/^\(.+?\) /, "");
  };
  document.addEventListener("drawn", show);
}
