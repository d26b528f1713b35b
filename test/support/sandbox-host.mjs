// A Fabric in sandbox mode, in a process of its own so that it can have another user and home. It approves every question.
import { createFabric } from "../../dist/index.js";

const notices = [];
const fabric = await createFabric({
  ...JSON.parse(process.argv[2]),
  allow: ["sandbox"],
  onNotice: (notice) => notices.push(notice),
  approve: () => notices.push("asked") && "once",
});
process.on("message", async ({ id, ref, args }) => {
  const result = await fabric.call(ref, args).catch(({ code, message }) => ({ code, output: message }));
  process.send({ id, result: { ...result, notices: notices.splice(0) } });
});
process.on("disconnect", () => fabric.close());
process.send("ready");
