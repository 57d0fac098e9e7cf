// A modal form. A stray Escape does not discard what has been typed into it.

/** @import {Child} from "./dom.js" */
import { focusHeading, h } from "./dom.js";
import { show } from "./store.js";

export class Modal {
  #id;
  #forget;
  #isFilled = false;
  #hasRefusedEscape = false;

  /**
   * @param {string} id Its heading has the id `ID-title`.
   * @param {() => unknown} forget Drops the form's contents once it has closed.
   */
  constructor(id, forget) {
    this.#id = id;
    this.#forget = forget;
  }

  get #element() {
    return /** @type {HTMLDialogElement?} */ (document.getElementById(this.#id));
  }

  open() {
    this.#isFilled = false;
    this.#hasRefusedEscape = false;
    show();
    this.#element?.showModal();
  }

  close() {
    this.#element?.close();
  }

  /** @param {string} selector */
  focusFirst(selector) {
    /** @type {HTMLElement | null | undefined} */ (this.#element?.querySelector(selector))?.focus();
  }

  /**
   * Says why Escape did nothing, once it has been pressed.
   * @param {string} label Of the button that closes it.
   */
  escapeHint(label) {
    return this.#hasRefusedEscape && h("p.muted", { role: "status" }, `Press ${label} to discard what you typed.`);
  }

  /** @param {Child} contents */
  view(contents) {
    /** @param {Event} event */
    const oncancel = (event) => {
      if (!this.#isFilled) return;
      event.preventDefault();
      this.#hasRefusedEscape = true;
      show();
    };
    /** @param {KeyboardEvent} event A browser lets a page refuse `cancel` only once in a row. */
    const onkeydown = (event) => {
      if (event.key === "Escape") oncancel(event);
    };
    const oninput = () => (this.#isFilled = true);
    const onclose = () => {
      // The event comes late, when another form may already be open.
      if (this.#element?.open) return;
      this.#forget();
      show();
      // The button that opened it may be gone.
      if (document.activeElement === document.body) focusHeading();
    };
    const id = this.#id;
    const props = { key: id, id, "aria-labelledby": `${id}-title`, oncancel, onkeydown, oninput, onclose };
    return h("dialog", props, contents);
  }
}
