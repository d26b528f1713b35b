// CommonJS, and a bundle of its own, so that it can be loaded on first use without an `await`.
exports.Ajv = require("ajv").Ajv;
exports.Ajv2020 = require("ajv/dist/2020.js").Ajv2020;
