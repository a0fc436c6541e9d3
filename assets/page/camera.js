// Pans and zooms a drawing by pointer, wheel and keyboard.

export const ZOOM = { min: 0.05, max: 3, step: 1.25, mostAtFirst: 1.3 };
/** A pointer that moves further than this is dragging, and chooses nothing. */
const DRAG_DISTANCE = 5;

/**
 * @param {SVGSVGElement} canvas
 * @param {SVGGElement} layer
 */
export function camera(canvas, layer) {
  let [x, y, zoom] = [0, 0, 1];
  let travelled = 0;
  /** @type {Map<number, { x: number, y: number }>} */
  const pointers = new Map();

  /** @type {(right: number, down: number) => void} */
  function pan(right, down) {
    x += right;
    y += down;
    layer.setAttribute("transform", `translate(${x} ${y}) scale(${zoom})`);
  }

  /** @type {(factor: number, point?: { x: number, y: number }) => void} */
  function scale(factor, point) {
    const frame = canvas.getBoundingClientRect();
    const fixedX = point ? point.x - frame.x : frame.width / 2;
    const fixedY = point ? point.y - frame.y : frame.height / 2;
    const change = Math.min(Math.max(zoom * factor, ZOOM.min), ZOOM.max) / zoom;
    zoom *= change;
    pan((fixedX - x) * (1 - change), (fixedY - y) * (1 - change));
  }

  function fit() {
    const frame = canvas.getBoundingClientRect();
    const box = layer.getBBox();
    const fitting = Math.min(frame.width / (box.width + 24), frame.height / (box.height + 24));
    zoom = Math.min(Math.max(fitting, ZOOM.min), ZOOM.mostAtFirst);
    x = (frame.width - box.width * zoom) / 2 - box.x * zoom;
    y = (frame.height - box.height * zoom) / 2 - box.y * zoom;
    pan(0, 0);
  }

  canvas.addEventListener("pointerdown", (event) => {
    pointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
    travelled = 0;
  });
  canvas.addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (!last) return;
    const now = { x: event.clientX, y: event.clientY };
    const other = Array.from(pointers.values()).find((point) => point !== last);
    pointers.set(event.pointerId, now);
    travelled += Math.hypot(now.x - last.x, now.y - last.y);
    if (travelled > DRAG_DISTANCE) canvas.setPointerCapture(event.pointerId);
    if (!other) return pan(now.x - last.x, now.y - last.y);
    const before = Math.hypot(last.x - other.x, last.y - other.y) || 1;
    scale(Math.hypot(now.x - other.x, now.y - other.y) / before, other);
  });
  canvas.addEventListener("pointerup", (event) => pointers.delete(event.pointerId));
  canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      scale(Math.exp(-event.deltaY / 400), { x: event.clientX, y: event.clientY });
    },
    { passive: false },
  );
  canvas.addEventListener("keydown", (event) => {
    const move = {
      ArrowLeft: () => pan(40, 0),
      ArrowRight: () => pan(-40, 0),
      ArrowUp: () => pan(0, 40),
      ArrowDown: () => pan(0, -40),
      "+": () => scale(ZOOM.step),
      "-": () => scale(1 / ZOOM.step),
      0: fit,
    }[event.key];
    if (!move || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    move();
  });
  // A node that Tab reaches is brought into view.
  layer.addEventListener("focusin", ({ target }) => {
    if (!(target instanceof Element) || !target.matches(":focus-visible")) return;
    const [frame, box] = [canvas.getBoundingClientRect(), target.getBoundingClientRect()];
    const right = Math.max(frame.left - box.left, 0) + Math.min(frame.right - box.right, 0);
    pan(right, Math.max(frame.top - box.top, 0) + Math.min(frame.bottom - box.bottom, 0));
  });
  return { scale, fit, wasDragged: () => travelled > DRAG_DISTANCE };
}
