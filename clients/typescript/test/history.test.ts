import { Chat, history } from "./chat.js";
import { describe, doesNotMatch, equal, it, refuse } from "./harness.js";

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
    await chat.play("Hi", "Hello", "I live in Oslo.", "Noted", "Bye", "Bye!");
    await chat.processed();
    await chat.send(history("Hi", "Hello", "I live in Bergen."), "Noted");
    doesNotMatch(JSON.stringify([chat.prompts.at(-1), await chat.direct.getFacts()]), /Oslo/);
    equal(await chat.transcript(), ["Hi", "Hello", "I live in Bergen.", "Noted"]);
    await chat.send(history("Hi", "Hello", "I live in Oslo."), "Noted");
    equal(await chat.transcript(), ["Hi", "Hello", "I live in Oslo.", "Noted"]);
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
    const filler = Array.from(
      { length: 22 },
      () => ({ role: "assistant", content: "more" }) as const,
    );
    await chat.send(history("q1"), "a1", { ids: ["1"] });
    await chat.send(history("q1", "a1", "q2"), "a2");
    await chat.direct.record("chat", filler);
    await chat.send(history("q1", "a1", "edited"), "a2");
    equal(await chat.transcript(), ["q1", "a1", "edited", "a2"]);
    await chat.direct.record("chat", filler);
    await chat.send(history("first"), "a1", { ids: ["1"] });
    equal(await chat.transcript(), ["first", "a1"]);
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
    const chat = new Chat();
    await chat.play("q1", "a1", "secret", "echo");
    await chat.direct.deleteMessage("chat", (await chat.stored())[2]!.id, { andLater: true });
    await chat.send(history("q1", "a1", "secret", "echo", "q3"), "a3");
    equal(await chat.transcript(), ["q1", "a1", "q3", "a3"]);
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
