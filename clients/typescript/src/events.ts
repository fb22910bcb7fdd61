import { TwotierError } from "./error.js";
import type { components } from "./schema.js";

type Schemas = components["schemas"];

export type ChatEvent = { type: "delta"; text: string } | ({ type: "done" } & Schemas["ChatReply"]);

// Not a library's parser: npm installs no dependency of a package that it links from a folder,
// which is one of the documented ways to install this client.
/** Reads the chat route's server-sent events. Ends after `done`, or throws. */
export async function* chatEvents(pieces: AsyncIterable<string>): AsyncGenerator<ChatEvent, void> {
  let unfinished = "";
  for await (const piece of pieces) {
    const blocks = (unfinished + piece).split("\n\n");
    unfinished = blocks.pop() ?? "";
    for (const block of blocks) {
      const type = field(block, "event");
      if (type === "error") {
        const { detail, status } = JSON.parse(field(block, "data")) as Schemas["Problem"];
        throw new TwotierError(detail, { status });
      }
      if (type === "delta" || type === "done") yield { ...JSON.parse(field(block, "data")), type };
      if (type === "done") return;
    }
  }
  throw new TwotierError("The stream ended early. Send the same message_id again to retry.");
}

function field(block: string, name: string): string {
  const lines = block.split("\n").filter((line) => line.startsWith(`${name}:`));
  return lines.map((line) => line.slice(name.length + 1).trim()).join("\n");
}
