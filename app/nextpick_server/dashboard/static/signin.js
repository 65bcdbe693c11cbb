import { get } from "./core/api.js";
import { fill, h } from "./core/dom.js";
import { remember } from "./core/session.js";
import { command, heading, toggle } from "./core/widgets.js";

export function signInPage(reason, onSignedIn) {
  const key = h("input", { id: "key", type: "password", required: true, autocomplete: "current-password" });
  const keep = toggle("Stay signed in on this device", false);
  const refusal = h("p.refusal", { role: "alert" }, reason);

  async function onsubmit(event) {
    event.preventDefault();
    const secret = key.value.trim();
    try {
      if (!/^[ -~]+$/.test(secret)) throw new Error("That is not an API key. Paste it again.");
      await get("keys/current", {}, { key: secret });
    } catch (error) {
      fill(refusal, error.message);
      key.select();
      return;
    }
    remember(secret, keep.control.checked);
    onSignedIn();
  }

  key.autofocus = true;
  return h(
    "form.card.prompt",
    { onsubmit },
    heading("Sign in", { below: "This service needs an API key." }),
    h("label", { for: "key" }, "API key"),
    key,
    refusal,
    keep,
    h("button.primary", "Sign in"),
    h("p.muted", "No key yet? Whoever runs the service can make one:"),
    command("nextpick keys create NAME --scope write"),
  );
}
