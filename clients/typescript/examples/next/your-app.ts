// What a working chat app has already.
import { gateway } from "ai";

export const model = gateway("anthropic/claude-haiku-5.5");

/** Take the id from your verified session, never from the request's body. */
export async function signedInUser(_request: Request): Promise<string> {
  throw new Error("Replace signedInUser with your app's own sign-in.");
}
