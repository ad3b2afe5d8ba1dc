// Draws the `scene` of widget.py, and sends back the action that was clicked.

function element(parent, tag, properties = {}, style = "") {
  const child = parent.appendChild(Object.assign(document.createElement(tag), properties));
  child.style.cssText = style;
  return child;
}

function render({ model, el }) {
  function draw() {
    const { turn, picture, text, moves } = model.get("scene");
    const play = (move) => model.send({ turn, action: move.action });
    el.replaceChildren();
    const bar = element(el, "div", {}, "min-height: 2.2em");
    const map = element(el, "div", {}, "position: relative; width: fit-content");
    element(map, "img", { src: picture, alt: "the board" }, "display: block; max-width: 100%");

    function offer(prompt, choices) {
      bar.replaceChildren();
      element(bar, "span", { textContent: prompt, role: "status" });
      for (const move of choices) {
        const button = { textContent: move.kind, onclick: () => play(move) };
        element(bar, "button", button, "margin-left: 0.6em");
      }
    }

    // The pass and the double-move card have no station, so they are buttons above the map.
    const placeless = moves.filter((move) => !move.station);
    offer(text, placeless);
    for (const station of new Set(moves.map((move) => move.station).filter(Boolean))) {
      const ways = moves.filter((move) => move.station === station);
      const ask = () => offer(`${text}. To ${station} by`, [...ways, ...placeless]);
      const [x, y] = ways[0].at;
      element(
        map,
        "button",
        { title: `station ${station}`, onclick: ways.length > 1 ? ask : () => play(ways[0]) },
        `position: absolute; left: ${100 * x}%; top: ${100 * y}%; transform: translate(-50%, -50%);
         width: 28px; height: 28px; padding: 0; border: 3px solid #f57814; border-radius: 50%;
         background: none; cursor: pointer`,
      );
    }
  }
  model.on("change:scene", draw);
  draw();
}

export default { render };
