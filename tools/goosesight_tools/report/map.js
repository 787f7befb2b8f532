// Pans and zooms the map. The page is complete without this.
const map = document.getElementById("map"), scale = document.getElementById("scale");
const whole = map.getAttribute("viewBox").split(" ").map(Number);
let box = whole, dragged = 0;

function look(next) {
  box = next;
  map.setAttribute("viewBox", box.join(" "));
  const power = 10 ** Math.floor(Math.log10(box[2] / 5));
  const metres = power * ([5, 2].find(digit => digit * power <= box[2] / 5) ?? 1);
  scale.style.width = `${100 * metres / box[2]}%`;
  scale.textContent = `${+metres.toPrecision(1)} m`;
}

// About a point given in shares of the map's width and height.
function zoom(factor, x = 0.5, y = 0.5) {
  factor = Math.min(Math.max(factor, 2 / box[2]), 4 * whole[2] / box[2]);
  look([box[0] + box[2] * x * (1 - factor), box[1] + box[3] * y * (1 - factor), box[2] * factor, box[3] * factor]);
}

document.getElementById("zoom").hidden = false;
document.getElementById("in").onclick = () => zoom(0.5);
document.getElementById("out").onclick = () => zoom(2);
document.getElementById("all").onclick = () => look(whole);
map.addEventListener("wheel", event => {
  if (!event.ctrlKey) return;  // a bare wheel scrolls the page
  event.preventDefault();
  const {left, top, width, height} = map.getBoundingClientRect();
  zoom(1.003 ** event.deltaY, (event.clientX - left) / width, (event.clientY - top) / height);
}, {passive: false});
map.onpointerdown = () => { dragged = 0; };
map.ondragstart = () => false;
map.onpointermove = event => {
  if (!event.buttons) return;
  const metresAPixel = box[2] / map.clientWidth;
  dragged += Math.hypot(event.movementX, event.movementY);
  look([box[0] - event.movementX * metresAPixel, box[1] - event.movementY * metresAPixel, box[2], box[3]]);
};
map.onclick = () => dragged < 4;

document.addEventListener("click", ({target}) => {
  const link = target.closest("a"), mark = document.getElementById(link?.dataset.mark);
  // Not every browser unfolds what a link leads to.
  if (link) document.querySelector(link.getAttribute("href")).closest("details")?.setAttribute("open", "");
  if (!mark) return;
  document.querySelector(".chosen")?.classList.remove("chosen");
  mark.classList.add("chosen");
  map.append(mark);
  const {x, y} = mark.lastChild.getPointAtLength(0);
  if (x < box[0] || x > box[0] + box[2] || y < box[1] || y > box[1] + box[3]) {
    look([x - box[2] / 2, y - box[3] / 2, box[2], box[3]]);
  }
});
