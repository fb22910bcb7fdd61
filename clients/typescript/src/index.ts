export { Twotier, type Schemas } from "./client.js";
export { addContext } from "./context.js";
export { TwotierError } from "./error.js";
export type { ChatEvent } from "./events.js";
export type { TwotierOptions } from "./options.js";
export type { Scope } from "./scope.js";
