import type { ModelMessage } from "ai";
import { Chat, history, named } from "./chat.js";
import { describe, doesNotMatch, equal, it, match, refuse } from "./harness.js";

describe("the middleware and the app's history", () => {
  it("doubles nothing that is resent, and keeps the same words said twice", async () => {
    const chat = new Chat();
    const texts = ["yes", "ok", "yes", "ok", "yes", "ok"];
    await chat.play(...texts);
    equal([await chat.transcript(), chat.seen], [texts, texts.slice(0, -1)]);
  });

  it("supplies the history to an app that sends only the latest message", async () => {
    const chat = new Chat();
    await chat.send(history("yes"), "ok");
    await chat.send(history("yes"), "fine");
    equal(chat.seen, ["yes", "ok", "yes"]);
    equal(await chat.transcript(), ["yes", "ok", "yes", "fine"]);
  });

  it("fills in a trimmed history, and deletes nothing", async () => {
    const chat = new Chat();
    await chat.play("q1", "a1", "q2", "a2");
    await chat.send(history("q2", "a2", "q3"), "a3");
    equal(chat.seen, ["q1", "a1", "q2", "a2", "q3"]);
    await chat.send(history("a2", "q3", "a3", "q4"), "a4");
    equal(chat.seen, ["q1", "a1", "q2", "a2", "q3", "a3", "q4"]);
    equal((await chat.stored()).length, 8);
  });

  it("deletes nothing when the app drops the middle of its history", async () => {
    const chat = new Chat();
    await chat.send(history("q1"), "a1", { ids: ["1"] });
    await chat.send(history("q1", "a1", "q2"), "a2", { ids: ["1", "2"] });
    await chat.send(history("q1", "a1", "q3"), "a3", { ids: ["1", "2", "3"] });
    await chat.send(history("q1", "a3", "q4"), "a4");
    await chat.send([...history("q1"), ...history("q5")], "a5");
    equal((await chat.stored()).length, 10);
  });

  it("removes the branch that an edit abandons, and can edit back", async () => {
    const chat = new Chat();
    await chat.playNamed("Hi", "Hello", "I live in Oslo.", "Noted", "Bye", "Bye!");
    await chat.processed();
    await chat.send(history("Hi", "Hello", "I live in Bergen."), "Noted", named(1, 2));
    doesNotMatch(JSON.stringify([chat.prompts.at(-1), await chat.direct.getFacts()]), /Oslo/);
    equal(await chat.transcript(), ["Hi", "Hello", "I live in Bergen.", "Noted"]);
    await chat.send(history("Hi", "Hello", "I live in Oslo."), "Noted", named(1, 2));
    equal(await chat.transcript(), ["Hi", "Hello", "I live in Oslo.", "Noted"]);
  });

  it("never deletes what a back end or a human agent wrote", async () => {
    const chat = new Chat();
    const add = (role: "user" | "assistant", content: string) =>
      chat.direct.record("chat", [{ role, content }]);
    await chat.playNamed("q1", "a1", "q2", "a2");
    await add("assistant", "agent");
    await chat.send(history("q1", "a1", "q2"), "again", named(1, 2));
    await add("user", "by mail");
    await chat.send(history("q1", "a1", "q2", "again", "q3"), "a3");
    equal(await chat.transcript(), ["q1", "a1", "q2", "agent", "again", "by mail", "q3", "a3"]);
    await chat.send(history("q1", "a1", "edited"), "a2", named(1, 2));
    equal(await chat.transcript(), ["q1", "a1", "agent", "by mail", "edited", "a2"]);
  });

  it("deletes nothing for a stale tab, and spares its turns in the other tab's edit", async () => {
    const chat = new Chat();
    const first = ["q1", "a1", "q2", "a2", "q3", "a3"];
    await chat.playNamed(...first);
    await chat.send(history("q1", "a1", "x"), "ax", named(1, "x"));
    await chat.send(history("q1", "a1", "y"), "ay");
    equal(chat.seen, ["q1", "a1", "y"]);
    await chat.send(history("q1", "a1", "q2"), "again", named(1, 2));
    equal(chat.seen, ["q1", "a1", "q2"]);
    equal(await chat.transcript(), [...first, "x", "ax", "y", "ay", "q2", "again"]);
    await chat.send(history("q1", "a1", "edited"), "a2", named(1, 2));
    equal(await chat.transcript(), ["q1", "a1", "x", "ax", "y", "ay", "edited", "a2"]);
  });

  it("gives the model the branch that the user flipped back to, and keeps the other", async () => {
    for (const id of [2, "new"]) {
      const chat = new Chat();
      await chat.playNamed("q1", "a1", "q2", "a2");
      await chat.send(history("q1", "a1", "edited"), "b2", named(1, id));
      await chat.send(history("q1", "a1", "q2", "a2", "q3"), "a3", named(1, 2, 3));
      equal(chat.seen, ["q1", "a1", "q2", "a2", "q3"]);
      const kept = id === 2 ? [] : ["q2", "a2"];
      equal(await chat.transcript(), ["q1", "a1", ...kept, "edited", "b2", "q3", "a3"]);
    }
  });

  it("stores two user messages in a row, once", async () => {
    const chat = new Chat();
    const two = (one: string, other: string) => [...history(one), ...history(other)];
    await chat.send(two("Hi", "there"), "a1", named(1, 2));
    await chat.send([...history("Hi"), ...history("there", "a1", "there"), ...history("q")], "a2");
    await chat.send(two("Hi", "again"), "a3", named(5, 6));
    const said = ["Hi", "there", "a1", "there", "q", "a2", "Hi", "again"];
    equal([chat.seen, await chat.transcript()], [said, [...said, "a3"]]);
  });

  it("stores the new URL of a swapped image, and gives the model earlier ones", async () => {
    const chat = new Chat();
    const photo = (path: string): ModelMessage[] => {
      const data = new URL(`https://files.invalid/${path}`);
      const file = { type: "file", mediaType: "image/png", filename: "cat.png", data } as const;
      return [{ role: "user", content: [file] }];
    };
    await chat.send(photo("old"), "a1", named(1));
    await chat.send(photo("new"), "a1", named(1));
    await chat.send(photo("signed?until=noon"), "a2", named(2));
    await chat.send(history("Which?"), "a3", named(3));
    const signed = "[file: cat.png https://files.invalid/signed?until=noon]";
    equal(chat.seen, ["file", "a1", signed, "a2", "Which?"]);
    match(JSON.stringify(chat.prompts.at(-1)), /"url":"https:..files.invalid.new"/);
  });

  it("goes on with the ids that the first release stored", async () => {
    const chat = new Chat();
    await chat.direct.record("chat", [
      { id: "ai:3158cin841jrm:1mv6nv54k84ip:ovla1cm62k3o", role: "user", content: "q1" },
      { id: "ai:3158cin841jrm:1mv6nv54k84ip:ovla1cm62k3o.abc", role: "assistant", content: "a1" },
    ]);
    await chat.send(history("q1", "a1", "q2"), "a2", named(1, 2));
    equal((await chat.stored())[2]!.id, "ai:2wils7oy1xkrn:38b3f9x0k1omm:dkak2vw30eol");
    await chat.send(history("edited"), "a1", named(1));
    equal(await chat.transcript(), ["edited", "a1"]);
  });

  it("replaces a regenerated reply, even with the same one, and keeps the question", async () => {
    const chat = new Chat();
    await chat.play("q1", "a1", "q2", "a2");
    const question = (await chat.stored())[2];
    for (const reply of ["other", "a2"]) {
      await chat.send(history("q1", "a1", "q2"), reply);
      equal(await chat.transcript(), ["q1", "a1", "q2", reply]);
    }
    equal((await chat.stored())[2], question);
  });

  it("tells repeating from regenerating and editing by the app's ids", async () => {
    const chat = new Chat();
    await chat.send(history("yes"), "a1", { ids: ["1"] });
    await chat.send(history("yes"), "a2", { ids: ["2"] });
    await chat.send(history("yes"), "again", { ids: ["2"] });
    equal(
      [chat.seen, await chat.transcript()],
      [
        ["yes", "a1", "yes"],
        ["yes", "a1", "yes", "again"],
      ],
    );
    await chat.send(history("no"), "a2", { ids: ["2"] });
    equal(await chat.transcript(), ["yes", "a1", "no", "a2"]);
  });

  it("finds an edit that lies before the window", async () => {
    const chat = new Chat();
    const long = "word ".repeat(60);
    const send = (id: number, text: string, before: string[] = []) =>
      chat.send(history(...before, text), long, { maxTokens: 150, ...named(id) });
    for (const id of [1, 2, 3, 4]) await send(id, `q${id}`);
    await send(2, "edited", ["q1", long]);
    equal(await chat.transcript(), ["q1", long, "edited", long]);
    await send(5, "q5");
    await send(1, "first");
    equal(await chat.transcript(), ["first", long]);
  });

  it("continues a chat that was imported with record", async () => {
    const chat = new Chat();
    await chat.direct.record("chat", [
      { role: "user", content: "q1" },
      { role: "assistant", content: "a1" },
    ]);
    await chat.send(history("q1", "a1", "q2"), "a2");
    equal(await chat.transcript(), ["q1", "a1", "q2", "a2"]);
  });

  it("catches up on turns that an outage lost", async () => {
    const chat = new Chat();
    await chat.play("yes", "ok", "q2", "a2");
    chat.fault = refuse;
    await chat.send(history("yes", "ok", "q2", "a2", "yes"), "ok");
    chat.fault = undefined;
    await chat.send(history("yes", "ok", "q2", "a2", "yes", "ok", "q4"), "a4");
    equal(await chat.transcript(), ["yes", "ok", "q2", "a2", "yes", "ok", "q4", "a4"]);
  });

  it("does not bring back deleted turns that the app still sends", async () => {
    for (const ids of [undefined, named(1, 2, 3), named(3)]) {
      const chat = new Chat();
      await chat[ids ? "playNamed" : "play"]("q1", "a1", "secret", "echo");
      await chat.direct.deleteMessage("chat", (await chat.stored())[2]!.id, { andLater: true });
      await chat.send(history("q1", "a1", "secret", "echo", "q3"), "a3", ids);
      equal(await chat.transcript(), ["q1", "a1", "q3", "a3"]);
    }
  });

  it("does not bring back a forgotten user's history", async () => {
    const chat = new Chat();
    await chat.play("My cat is Miso", "Nice");
    await chat.direct.forget();
    await chat.send(history("My cat is Miso", "Nice", "She is three"), "Young");
    await chat.send(history("My cat is Miso", "Nice", "She is three", "Young", "Yes"), "ok");
    equal(await chat.transcript(), ["She is three", "Young", "Yes", "ok"]);
  });
});
