import { fill, h } from "./dom.js";

/**
 * Asks for `fields`, or just for a yes, and passes the values to `act`.
 * If that fails, the dialog stays open with the reason, so nothing typed is lost.
 * `act` may return a function, which runs once the dialog has closed and given back the focus.
 */
export function ask({ title, text, fields = [], button, danger = false, act }) {
  const failure = h("div", { role: "alert" });
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const submit = h(danger ? "button.primary.danger" : "button.primary", button);
  const body = [h("h2", title), text && h("p", text), ...fields.map(field), failure];
  const form = h("form", { onsubmit }, body, h("footer", cancel, submit));
  const dialog = h("dialog", { ariaLabel: title, onclose: () => dialog.remove() }, form);
  let busy = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    busy = true;
    try {
      const afterwards = await act(Object.fromEntries(new FormData(form)));
      dialog.close();
      afterwards?.();
    } catch (error) {
      fill(failure, h("p.notice.bad", error.message));
    }
    busy = false;
  }

  document.body.append(dialog);
  dialog.showModal();
}

function field({ label, long = false, ...properties }) {
  const input = long
    ? h("textarea", { rows: 3, onkeydown: submitOnEnter })
    : h("input", { autocomplete: "off" });
  return h("label", label, Object.assign(input, { required: true, dir: "auto" }, properties));
}

export function submitOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}
