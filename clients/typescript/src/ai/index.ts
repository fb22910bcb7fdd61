// Nothing here imports `ai` at run time or in a public type. A linked folder would otherwise bring
// a second copy of it, whose types the app's own copy rejects.
export { memoryMiddleware } from "./middleware.js";
export { memoryTools } from "./tools.js";
export type { MemoryOptions } from "./options.js";
