/** The version in package.json and deno.json. It is repeated here because a bundle has neither file. */
export const VERSION = "0.3.0";
