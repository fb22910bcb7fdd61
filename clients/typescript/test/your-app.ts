// Takes the place of the example's own file. The model answers with the system text it was given.
import { scripted } from "./chat.js";

export const model = scripted((prompt) =>
  prompt.flatMap(({ role, content }) => (role === "system" ? [content] : [])).join("\n"),
);

export async function signedInUser(request: Request): Promise<string> {
  return request.headers.get("X-Test-User")!;
}
