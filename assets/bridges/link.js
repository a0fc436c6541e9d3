// The connection to the lane's supervisor, which goes in front of each bridge. One JSON value a line.
import net from "node:net";

const lane = JSON.parse(process.env.SLUICE_BRIDGE ?? "{}");

// Output that was cut in the middle of a character would not be read as JSON.
const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);

function connect(request, hear) {
  const socket = net.connect(process.env.SLUICE_LANE_SOCKET ?? "");
  const send = (value) => socket.write(`${JSON.stringify(value, wellFormed)}\n`);
  let pending = "";
  socket.setEncoding("utf8");
  socket.on("error", () => {});
  socket.on("data", (more) => {
    const lines = (pending + more).split("\n");
    pending = lines.pop();
    for (const line of lines) hear(JSON.parse(line));
  });
  send(request);
  return { socket, send };
}

// Reports every change, and takes orders, for as long as the agent lives.
function openBridge(obey) {
  const { socket, send } = connect({ request: "bridge" }, obey);
  socket.unref();
  const signal = (name, data) => send({ signal: name, data });
  return { signal, report: (state, detail = null) => signal("report", { state, detail }), close: () => socket.end() };
}

// Whatever goes wrong on the way, the answer is no.
function askAbout(stage, name, input, abort) {
  return new Promise((resolve) => {
    const { socket } = connect({ request: "tool", stage, name, input }, (reply) => {
      resolve(reply.answer ?? { answer: "deny", reason: "Sluice could not put the question." });
      socket.end();
    });
    const hangUp = () => socket.destroy();
    socket.on("close", () => {
      abort?.removeEventListener("abort", hangUp);
      resolve({ answer: "deny", reason: abort?.aborted ? "The turn was stopped." : "Sluice could not be reached." });
    });
    abort?.aborted ? hangUp() : abort?.addEventListener("abort", hangUp);
  });
}

