// The form that asks for the token.

import { forgetToken, hasToken, keepToken } from "./api.js";
import { h } from "./dom.js";
import { refresh } from "./store.js";

export function signIn() {
  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  const onsubmit = (event) => {
    event.preventDefault();
    keepToken(String(new FormData(event.target).get("token")));
    // If it is refused, the next one that is typed replaces it.
    event.target.querySelector("input")?.select();
    refresh();
  };
  return h(
    "main.alone",
    { key: "sign-in" },
    h(
      "form.card",
      { onsubmit },
      h("h1", {}, "Enter the admin token"),
      h(
        "p.muted",
        {},
        "The service reads it from the variable that its config names in ",
        h("code", {}, "token_env"),
        ". It is kept in this tab only.",
      ),
      h(
        "div.field",
        {},
        h("label", { for: "token" }, "Token"),
        h("input", {
          id: "token",
          name: "token",
          type: "password",
          required: true,
          autofocus: true,
          autocomplete: "off",
        }),
      ),
      hasToken() && h("p.problem", { role: "alert" }, "The service refused that token."),
      h("button.primary", { type: "submit" }, "Open the console"),
    ),
  );
}

export function signOut() {
  forgetToken();
  location.reload();
}
