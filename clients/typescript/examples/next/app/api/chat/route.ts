import {
  convertToModelMessages,
  createUIMessageStreamResponse,
  streamText,
  toUIMessageStream,
  wrapLanguageModel,
  type UIMessage,
} from "ai";
import { Twotier } from "twotier";
import { memoryMiddleware } from "twotier/ai";
import { model, signedInUser } from "../../../your-app";

const url = process.env.TWOTIER_URL!;
const apiKey = process.env.TWOTIER_API_KEY!;

export async function POST(request: Request) {
  const { id, messages }: { id: string; messages: UIMessage[] } = await request.json();
  const userId = await signedInUser(request);

  const memory = new Twotier({ url, apiKey, userId });
  const middleware = memoryMiddleware(memory, { sessionId: id, messages });

  const result = streamText({
    model: wrapLanguageModel({ model, middleware }),
    instructions: "You are a helpful assistant.",
    messages: await convertToModelMessages(messages),
  });
  return createUIMessageStreamResponse({ stream: toUIMessageStream({ stream: result.stream }) });
}
