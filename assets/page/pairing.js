// The screen of a browser that is not paired, and the way back to it.

import { actionButton, showDialog } from "./actions.js";
import { button, element, field, fill } from "./dom.js";
import { endPairing, explain, keepToken, request } from "./server.js";

const RIGHTS = {
  watch: "It sees everything. Any change that it asks for waits in the cockpit's inbox.",
  answer: "It can answer, approve tools, comment and open lanes. Landing waits for the cockpit.",
  land: "It can answer, accept holds, land, open pull requests and close lanes.",
};

/** @returns {string} */
function guessName() {
  const found = /iPhone|iPad|Android|Mac|Windows|Linux(?!; Android)/.exec(navigator.userAgent);
  return found?.[0] ?? "browser";
}

/**
 * @param {string} given The code from a QR code's address, if it was opened that way.
 * @returns {HTMLElement}
 */
export function pairingScreen(given) {
  const code = element("input", {
    class: "pairing-code",
    required: true,
    placeholder: "XXXX-XXXX",
    autocomplete: "one-time-code",
    autocapitalize: "characters",
    spellcheck: "false",
    value: given,
    autofocus: !given,
  });
  const name = element("input", { required: true, maxlength: 40, value: guessName() });
  const fault = element("p", { class: "tone-bad", role: "alert" });
  if (sessionStorage.getItem("was paired") && !given) {
    fault.textContent = "This device's pairing has ended. Pair it again to go on.";
  }
  const submit = element("button", { class: "primary" }, ["Pair"]);
  const form = element("form", { class: "stack" }, [
    element("img", { src: "/icon.svg", alt: "", width: 56, height: 56 }),
    element("h1", {}, ["Pair with Sluice"]),
    element("p", {}, [
      "Run ",
      element("code", {}, ["sluice serve"]),
      " at your terminal, and type the code that it shows.",
    ]),
    field("Pairing code", code),
    field("A name for this device", name),
    fault,
    submit,
  ]);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      /** @type {{ token: string }} */
      const { token } = await request("pair", { code: code.value, name: name.value });
      keepToken(token);
      sessionStorage.removeItem("was paired");
      location.reload();
    } catch (error) {
      fill(fault, [explain(error)]);
      submit.disabled = false;
    }
  });
  return element("main", { class: "pairing" }, [form]);
}

async function unpair() {
  await request("unpair", {});
  localStorage.clear();
  endPairing();
}

/**
 * @param {Greeting["device"]} device
 * @returns {HTMLElement}
 */
export function deviceButton({ name, right }) {
  const explanation = element("p", {}, [RIGHTS[right]]);
  const choices = () => [actionButton("Unpair", "watch", unpair, "danger")];
  const show = () => showDialog(`This device is ${name}`, [explanation], choices);
  return button(`${name} · ${right}`, show, { class: "chip" });
}
