// A stand-in for Claude's Messages API that always thinks, and checks what is sent back as the
// service's documentation says. It calls the first tool until the turn has two results, and then
// says how many thinking blocks it was given.
import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const isThinking = ({ type }) => type === "thinking";
const blocksOf = (messages) => messages.flatMap(({ content }) => content);

/** Thinking may be dropped from the start, so earlier blocks are no part of this. */
function prefix({ system, tools }, messages) {
  const said = messages.map(({ role, content }) => [role, content.filter((b) => !isThinking(b))]);
  return createHash("sha256")
    .update(JSON.stringify([system, tools, said]))
    .digest("hex");
}

function complaint(body) {
  const { messages } = body;
  if (messages[0].role !== "user" || messages.at(-1).role !== "user")
    return "messages: must start and end with the user";
  let previous;
  for (const [at, { content }] of messages.entries()) {
    const ids = (message, field) => message?.content.map((block) => block[field]) ?? [];
    if (content.length === 0) return `messages.${at}: content must not be empty`;
    for (const block of content) {
      if (block.type === "text" && !block.text.trim()) return `messages.${at}: blank text`;
      if (block.type === "tool_use" && !ids(messages[at + 1], "tool_use_id").includes(block.id))
        return `messages.${at}: tool_use without a tool_result right after it`;
      if (block.type === "tool_result" && !ids(messages[at - 1], "id").includes(block.tool_use_id))
        return `messages.${at}: tool_result without a tool_use right before it`;
      if (!isThinking(block)) continue;
      const [own, before] = block.signature.split(".");
      if (own !== prefix(body, messages.slice(0, at)) || (previous && previous !== before))
        return `messages.${at}: The block is bound to a different conversation.`;
      previous = own;
    }
  }
}

function reply(body) {
  const blocks = blocksOf(body.messages);
  const thoughts = blocks.filter(isThinking);
  const signature = `${prefix(body, body.messages)}.${thoughts.at(-1)?.signature.split(".")[0]}`;
  const turn = blocks.slice(blocks.findLastIndex(({ type }) => type === "text"));
  const calls = body.tools && turn.filter(({ type }) => type === "tool_result").length < 2;
  const said = calls
    ? { type: "tool_use", id: `toolu_${randomUUID()}`, name: body.tools[0].name, input: {} }
    : { type: "text", text: `${thoughts.length} thoughts` };
  return {
    id: "msg_1",
    type: "message",
    role: "assistant",
    model: body.model,
    content: [{ type: "thinking", thinking: "", signature }, said],
    stop_reason: calls ? "tool_use" : "end_turn",
    usage: { input_tokens: 1, output_tokens: 1 },
  };
}

function events({ content: [{ signature }, said], stop_reason, ...message }) {
  const block = (index, content_block, delta) => [
    { type: "content_block_start", index, content_block },
    { type: "content_block_delta", index, delta },
    { type: "content_block_stop", index },
  ];
  return [
    { type: "message_start", message: { ...message, content: [] } },
    ...block(0, { type: "thinking", thinking: "" }, { type: "signature_delta", signature }),
    ...(said.text
      ? block(1, { type: "text", text: "" }, { type: "text_delta", text: said.text })
      : block(1, said, { type: "input_json_delta", partial_json: "{}" })),
    { type: "message_delta", delta: { stop_reason }, usage: message.usage },
    { type: "message_stop" },
  ]
    .map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`)
    .join("");
}

/** Gives its URL. */
export async function startClaude() {
  const server = createServer(async (request, response) => {
    const body = await json(request);
    const message = complaint(body);
    const streams = body.stream && !message;
    response.writeHead(message ? 400 : 200, {
      "Content-Type": streams ? "text/event-stream" : "application/json",
      Connection: "close",
    });
    const refusal = { type: "error", error: { type: "invalid_request_error", message } };
    response.end(streams ? events(reply(body)) : JSON.stringify(message ? refusal : reply(body)));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${server.address().port}/v1`;
}
