// Buttons and forms that call an operation, and the dialog in which a person act is signed.
"use strict";
async function post(path, body) {
  try {
    const reply = await fetch(withToken(`/api/${path}`), { method: "POST", body: JSON.stringify(body) });
    return await reply.json();
  } catch {
    const message = "`openlab show` did not answer";
    const meaning = "This may or may not have been done.";
    return { ok: false, error: { message, meaning, fix: "See that it is still running." } };
  }
}

function complain({ message, meaning, fix }) {
  const box = document.getElementById("problem");
  const line = (name, text) => Object.assign(document.createElement(name), { textContent: text });
  const lines = Object.entries({ error: message, meaning, fix });
  box.firstChild.replaceChildren(...lines.flatMap(([k, text]) => [line("dt", k), line("dd", text)]));
  box.hidden = false;
}

{
  const dialog = document.getElementById("signing");
  const problem = document.getElementById("problem");
  const secret = dialog.querySelector("input");

  // Resolves to the passphrase, or to null. The field is emptied at once.
  function askToSign({ shown, handle }, wrong) {
    dialog.querySelector("pre").textContent = shown.join("\n");
    dialog.querySelector("label span").textContent = handle;
    dialog.querySelector(".wrong").textContent = wrong;
    dialog.showModal();
    secret.focus();
    return new Promise((resolve) => {
      dialog.onsubmit = (event) => {
        event.preventDefault();
        dialog.close("sign");
      };
      dialog.returnValue = "";
      dialog.onclose = () => {
        resolve(dialog.returnValue ? secret.value : null);
        secret.value = "";
      };
    });
  }

  async function call(path, given) {
    let answer = await post(path, { arguments: given });
    for (let asked = answer, wrong = ""; asked.sign; ) {
      const passphrase = await askToSign(asked, wrong);
      if (passphrase === null) return false;
      answer = await post(path, { arguments: given, sign: asked.sign, passphrase });
      if (answer.error?.code === "wrong-passphrase") wrong = "That is not the passphrase.";
      else [asked, wrong] = [answer, "This has changed meanwhile. Read it again."];
    }
    if (!answer.ok) complain(answer.error);
    return answer.ok;
  }

  // The element stays focusable, so a keyboard does not lose its place.
  async function callOnce(element, path, given) {
    if (element.busy) return false;
    problem.hidden = true;
    element.busy = element.ariaBusy = true;
    const isDone = await call(path, given);
    element.busy = element.ariaBusy = null;
    return isDone;
  }

  addEventListener("click", ({ target }) => {
    if (target.matches("#problem button")) problem.hidden = true;
    if (target.matches("#signing [type=button]")) dialog.close();
    if (target.matches("button[data-with]")) {
      callOnce(target, target.dataset.call, JSON.parse(target.dataset.with));
    }
  });

  addEventListener("submit", async (event) => {
    const { target: form, submitter } = event;
    if (!form.dataset.call && !form.dataset.go) return;
    event.preventDefault();
    const filled = [...form.elements].filter((field) => field.name && field.value.trim());
    if (form.dataset.go) {
      const address = new URL(form.dataset.go, location.href);
      for (const field of filled) address.searchParams.set(field.name, field.value);
      location.assign(address);
      return;
    }
    const given = JSON.parse(form.dataset.with);
    for (const f of filled) given[f.name] = f.type === "number" ? f.valueAsNumber : f.value;
    if (submitter?.dataset.flag) given[submitter.dataset.flag] = true;
    const sent = filled.map((field) => field.value);
    if (await callOnce(form, submitter?.dataset.call ?? form.dataset.call, given)) {
      filled.forEach((field, i) => {
        if (field.value === sent[i] && field.type !== "select-one") field.value = "";
      });
    }
  });

  addEventListener("keydown", (event) => {
    if (event.key === "Escape") problem.hidden = true;
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
  });
}
