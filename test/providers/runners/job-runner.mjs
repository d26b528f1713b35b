// A hosted runner for job-service.mjs.
export async function post(url, verb, input, signal) {
  const response = await fetch(`${url}/${verb}`, { method: "POST", body: JSON.stringify(input), signal });
  if (!response.ok) throw new Error(`The service refused ${verb}.`);
  return response.json();
}

export function jobRunner(url) {
  async function follow({ id }, run) {
    for (let job = {}; job.state !== "settled"; ) {
      job = await post(url, "next", { id, seen: job.state }, run.signal);
      if (job.state === "settled") run.finish(job.text);
      else if (job.state === "running" || job.state === "sleeping") run.setSleeping(job.state === "sleeping");
    }
  }
  const begin = (verb) => async (locator, run, task) => {
    await post(url, verb, { ...locator, task });
    follow(locator, run).catch(() => {});
  };
  const verbs = ["liveness", "steer", "followUp", "sleep", "wake"];
  return {
    name: "jobs",
    prepare: ({ id }) => ({ id }),
    start: begin("start"),
    attach: begin("attach"),
    stop: (locator) => post(url, "stop", locator).then(() => ({ confirmed: true })),
    ...Object.fromEntries(verbs.map((verb) => [verb, (locator, message) => post(url, verb, { ...locator, message })])),
  };
}
