import { setToken } from "../api.mjs";
import { h } from "../dom.mjs";
import { refresh, signOut } from "../store.mjs";

/** @param {string} failure */
export function signInForm(failure) {
  return h(
    "form.card.sign-in",
    { onsubmit },
    h("h1", {}, "Sign in"),
    h(
      "p",
      {},
      "Use the access token that your clients connect with, or an admin's. It is kept only in this tab.",
    ),
    h("label", { for: "token" }, "Access token"),
    h("input", {
      id: "token",
      type: "password",
      autocomplete: "current-password",
      required: true,
      autofocus: true,
    }),
    h("p.problem", { role: "alert" }, failure),
    h("button.primary", { type: "submit" }, "Sign in"),
  );
}

/** @param {SubmitEvent} event */
function onsubmit(event) {
  event.preventDefault();
  const typed = /** @type {HTMLInputElement} */ (document.getElementById("token")).value.trim();
  if (!/^[!-~]+$/.test(typed)) {
    signOut("An access token has only ASCII characters, and no spaces.");
    return;
  }
  setToken(typed);
  refresh();
}
