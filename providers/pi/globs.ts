import picomatch from "picomatch/posix.js";
import { FabricError } from "../../guest-types/errors.js";

/** Each `*` multiplies what a failing match must try, and the match runs on the host's thread. */
const MAX_STARS_IN_SEGMENT = 5;

/** Tests a relative path: a glob with a slash is anchored at the start, any other is for the base name. */
export function globMatcher(glob: string, nocase: boolean): (path: string) => boolean {
  if (glob.startsWith("!")) {
    const matches = globMatcher(glob.slice(1), nocase);
    return (path) => !path.split("/").some((_, depth, parts) => matches(parts.slice(0, depth + 1).join("/")));
  }
  if (glob.split(/[/,]/).some((segment) => segment.split(/\*+/).length - 1 > MAX_STARS_IN_SEGMENT)) {
    throw new FabricError(
      "invalid_arguments",
      `The glob ${glob} has more than ${MAX_STARS_IN_SEGMENT} wildcards in one name.`,
      { hint: "Use fewer, and filter the result." },
    );
  }
  const pattern = glob.replace(/^\.?\//, "").replace(/\/$/, "") || "*";
  // Parentheses are plain text in file names, such as a route folder `(auth)`.
  const regex = picomatch.makeRe(pattern.replace(/(?<!\\)[()|]/g, "\\$&"), {
    dot: true,
    nocase,
    noextglob: true,
    nonegate: true,
  });
  if (glob.slice(0, -1).includes("/")) return (path) => regex.test(path);
  return (path) => regex.test(path.slice(path.lastIndexOf("/") + 1));
}
