// The check allows every built-in that the sandbox has. These polyfills add the ones that an older Node lacks.
import "core-js/stable/array/from-async.js";
import "core-js/stable/error/is-error.js";
import "core-js/stable/iterator/index.js";
import "core-js/stable/map/index.js";
import "core-js/stable/math/sum-precise.js";
import "core-js/stable/object/group-by.js";
import "core-js/stable/regexp/escape.js";
import "core-js/stable/set/index.js";
import "core-js/stable/weak-map/index.js";
