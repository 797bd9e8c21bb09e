// Calls the server, and asks for its token when it wants one.

import { byId } from "./dom.js";

let signingIn = null;

function signIn() {
  signingIn ??= new Promise((resolve) => {
    const dialog = byId("sign-in");
    if (sessionStorage.getItem("token")) byId("token-hint").textContent = "That token was refused.";
    dialog.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem("token", byId("token").value);
      byId("token").value = "";
      dialog.close();
    };
    dialog.onclose = () => {
      signingIn = null;
      resolve();
    };
    dialog.showModal();
  });
  return signingIn;
}

export async function call(path, { query = {}, body, signal } = {}) {
  const url = new URL(path, document.baseURI);
  url.search = new URLSearchParams(query);
  const token = sessionStorage.getItem("token");
  const reply = await fetch(url, {
    method: body ? "POST" : "GET",
    headers: {
      ...(token && { Authorization: `Bearer ${token}` }),
      ...(body && { "Content-Type": "application/json" }),
    },
    body: body && JSON.stringify(body),
    signal,
  });
  if (reply.status === 401) {
    await signIn();
    return call(path, { query, body, signal });
  }
  const answer = await reply.json();
  if (!reply.ok) throw new Error(answer.error.message);
  return answer;
}
