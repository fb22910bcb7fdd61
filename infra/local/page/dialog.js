// Modal dialogs. Each gives the focus back when it closes, however it is closed.

import { fill, h, noteFocus } from "./dom.js";

const failed = (error) => h("p.notice.bad", { role: "alert" }, error.message);

function open(title, content) {
  const restoreFocus = noteFocus();
  const dialog = h("dialog", { ariaLabel: title }, content);
  dialog.onclose = () => {
    dialog.remove();
    restoreFocus();
  };
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Fills `place` with what `load` gives, or with why it failed. True if it is now shown. */
async function loadInto(place, load) {
  const waiting = h("p", "Loading…");
  fill(place, waiting);
  const outcome = await load().then(
    (content) => ({ content, isLoaded: true }),
    (error) => ({ content: failed(error), isLoaded: false }),
  );
  if (waiting.parentNode !== place) return false; // A later load has begun.
  fill(place, outcome.content);
  return outcome.isLoaded;
}

/** Shows what `load` gives. */
export async function show({ title, load }) {
  const body = h("div.body");
  const close = h("button", { onclick: () => dialog.close() }, "Close");
  const dialog = open(title, h("div.sheet", h("h2", title), body, h("footer", close)));
  await loadInto(body, load);
  body.querySelector("[autofocus]")?.focus();
}

/**
 * Asks for `fields`, or just for a yes. Each of these steps is optional, and gets the values:
 * - `preview` gives what to show first. Nothing is done until it has been shown.
 * - `warn` may give a warning. The same values must then be confirmed with `despite`.
 * - `act` does it. If it fails, the dialog stays open with the reason, so nothing typed is lost.
 * - `done` runs once the dialog has closed.
 */
export function ask({
  title,
  text,
  fields = [],
  button,
  busy = button,
  danger,
  despite,
  ...steps
}) {
  const [previewed, notice] = [h("div.preview"), h("div")];
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const submit = h(danger ? "button.primary.danger" : "button.primary", button);
  const body = h("div.body", text && h("p", text), fields.map(field), previewed, notice);
  const form = h(
    "form.sheet",
    { onsubmit, oninput },
    h("h2", title),
    body,
    h("footer", cancel, submit),
  );
  const dialog = open(title, form);
  const values = () => Object.fromEntries(new FormData(form));
  let [isBusy, isPreviewed, isWarned] = [false, !steps.preview, false];

  dialog.oncancel = (event) => {
    if (isBusy) event.preventDefault();
  };
  if (steps.preview) preview();

  async function preview() {
    [isPreviewed, submit.disabled] = [false, true];
    isPreviewed = await loadInto(previewed, () => steps.preview(values()));
    const hasFailed = Boolean(previewed.querySelector("[role=alert]"));
    submit.disabled = !isPreviewed && !hasFailed;
    fill(submit, hasFailed ? "Try again" : button);
  }

  function oninput() {
    if (isBusy) return;
    isWarned = false;
    fill(notice);
    fill(submit, button);
    if (steps.preview) preview();
  }

  // Not `disabled`, which would take the focus from the button.
  function setBusy(now) {
    isBusy = form.ariaBusy = submit.ariaDisabled = cancel.disabled = now;
    fill(submit, now ? busy : isWarned ? despite : button);
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (isBusy) return;
    if (!isPreviewed) return preview();
    const given = values();
    setBusy(true);
    try {
      const warning = !isWarned && (await steps.warn?.(given));
      if (warning) {
        isWarned = true;
        return fill(notice, h("p.notice.warn", { role: "alert" }, warning));
      }
      await steps.act?.(given);
      dialog.close();
      steps.done?.(given);
    } catch (error) {
      fill(notice, failed(error));
    } finally {
      setBusy(false);
    }
  }
}

function field({ label, hint, long, suggestions, ...properties }) {
  if (properties.type === "checkbox") return h("label.check", h("input", properties), label);
  const input = long
    ? h("textarea", { rows: 3, onkeydown: submitOnEnter })
    : h("input", { autocomplete: "off" });
  Object.assign(input, { required: true, dir: "auto" }, properties);
  const options = suggestions?.map((value) => h("option", { value }));
  const list = options && h("datalist", { id: `${input.name}-suggestions` }, options);
  if (list) input.setAttribute("list", list.id);
  return h("div.field", h("label", label, input), list, hint && h("small", hint));
}

export function submitOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}
