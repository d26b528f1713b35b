import { expect, it } from "vitest";
import { actorProject } from "../../support/actors.js";
import { call, gated, HANG, inProcessProject } from "../../support/agents.js";
import { describeInBrowser, textOf } from "../../support/browser.js";
import { tempProject } from "../../support/project.js";
import { PATIENCE } from "../../support/view.js";

const MARKUP = "<img src=x onerror=alert(1)><u>x";
const UNTIL_GO = "until [ -e go ]; do sleep 0.05; done";

const focused = (page) => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);

async function tabTo(page, name) {
  for (let presses = 0; presses < 30 && (await focused(page)) !== name; presses++) await page.keyboard.press("Tab");
  expect(await focused(page)).toBe(name);
}

describeInBrowser("the live view's page", (open) => {
  it("follows a run from its start to its end, and keeps the selected call", async () => {
    const project = tempProject();
    const { page, region } = await open(project);
    const code = `console.log("first"); await pi.bash("echo step$((1+1)); until [ -e more ]; do sleep 0.05; done; echo step$((1+2)); ${UNTIL_GO}");
      await pi.write("out.txt", "written"); console.log("second"); return 6 * 7;`;
    project.startCli(["run", "--allow", "execute", "-e", code]);
    await textOf(region("Running programs")).toContain("step2");
    await region("Running programs").getByRole("link").click();
    await page.getByRole("option").click();
    await textOf(region("Selected call")).toContain("step2");
    await textOf(region("Logs").locator("pre")).toBe("first");
    project.write({ more: "" });
    await textOf(region("Selected call")).toContain("step3");
    project.write({ go: "" });
    await textOf(region("Shown to the model")).toContain("42");
    await textOf(region("Logs").locator("pre")).toBe("first\nsecond");
    await textOf(region("Changes")).toMatch(/out\.txt.*written/s);
    await textOf(region("Selected call")).toMatch(/pi\.bash\s+succeeded/);
    expect(await page.getByRole("option").count()).toBe(2);
    expect(await focused(page)).toBe("Calls");
  });

  it("shows a question with its diff, and approves or denies the call", async () => {
    const project = tempProject({ "../elsewhere/a.txt": "old line\n" });
    const { region, button, go, page } = await open(project);
    const write = (text) => project.cli(["run", "--json", "-e", `await pi.write("../elsewhere/a.txt", "${text}\\n")`]);
    const approved = write("new line");
    await textOf(region("Waiting for you").locator(".d2h-del")).toContain("old line");
    await textOf(region("Waiting for you").locator(".d2h-ins")).toContain("new line");
    expect(project.read("../elsewhere/a.txt")).toBe("old line\n");
    await button("Allow once").click();
    const { runId, status } = JSON.parse((await approved).stdout);
    expect(status).toBe("completed");
    await go(`runs/${runId}`);
    await textOf(page.getByRole("option")).toContain("approved");
    const denied = write("refused");
    await page.getByRole("link", { name: "1 question" }).click();
    await textOf(region("Waiting for you")).toContain("refused");
    await button("Deny").click();
    expect((await denied).code).toBe(1);
    expect(project.read("../elsewhere/a.txt")).toBe("new line\n");
  });

  it("finds a run, walks its calls and undoes it, by keyboard alone", async () => {
    const project = tempProject({ "a.txt": "before\n" });
    const code = 'await pi.read("a.txt"); await pi.write("a.txt", "after\\n");';
    await project.exec(code);
    await project.exec("return 1");
    const { page, region } = await open(project);
    await page.keyboard.press("/");
    await expect.poll(() => focused(page), PATIENCE).toBe("Search runs");
    await page.keyboard.type("a.txt");
    await expect
      .poll(() => page.locator("tbody tr").allInnerTexts(), PATIENCE)
      .toEqual([expect.stringMatching(/read/)]);
    await tabTo(page, await page.locator("tbody a").textContent());
    await page.keyboard.press("Enter");
    await region("Changes").waitFor();
    await tabTo(page, "Calls");
    for (const key of ["ArrowDown", "ArrowDown"]) await page.keyboard.press(key);
    await textOf(region("Selected call")).toContain("pi.write");
    await tabTo(page, "Undo…");
    await page.keyboard.press("Enter");
    await textOf(page.getByRole("dialog").locator(".d2h-ins")).toContain("before");
    expect(project.read("a.txt")).toBe("after\n");
    await tabTo(page, "Undo");
    await page.keyboard.press("Enter");
    await textOf(page.getByRole("status")).toContain("Restored 1 file");
    expect(project.read("a.txt")).toBe("before\n");
    await page.goBack();
    await textOf(page.locator("tbody")).toContain("undone");
    expect(await page.getByLabel("Search runs").inputValue()).toBe("a.txt");
  });

  it("marks the failing line, and resumes with edited code", async () => {
    const project = tempProject({ "a.txt": "found" });
    const code = 'await pi.write("b.txt", "b");\nreturn await pi.read("missing.txt");';
    const { runId } = await project.exec(code);
    const { page, go, button, region } = await open(project);
    await go(`runs/${runId}`);
    await page.getByTitle("Line 2 failed").waitFor();
    await button("Resume…").click();
    await page.getByRole("textbox").fill("return (");
    await button("Resume").click();
    await page.getByRole("dialog").getByRole("alert").waitFor();
    await page.getByRole("textbox").fill(code.replace("missing", "a"));
    await button("Resume").click();
    await textOf(region("Shown to the model")).toContain("found");
    await textOf(page.getByRole("option").first()).toContain("replayed");
  });

  it("marks the calls that were in conflict", async () => {
    const project = tempProject({}, { allow: ["execute"] });
    const { runId } = await project.exec('await Promise.all([pi.bash("sleep 0.2"), pi.write("a.txt", "a")])');
    const { page, go, region } = await open(project);
    await go(`runs/${runId}`);
    await page.getByRole("option", { name: /pi.write.*conflict/ }).click();
    await textOf(region("Selected call")).toContain("In flight together with call 1, pi.bash");
  });

  it("answers with a rule, which covers the next call", async () => {
    const project = tempProject();
    const { page } = await open(project);
    const running = project.cli(["run", "-e", 'await pi.bash("touch a"); await pi.bash("touch a");']);
    await page
      .getByRole("button", { name: /always in this project/ })
      .first()
      .click();
    expect((await running).code).toBe(0);
  });

  it("takes no click for a question that has just moved into another's place", async () => {
    const project = tempProject();
    const { page, region, view } = await open(project);
    const runs = [];
    for (const name of ["a", "b"]) {
      runs.push(project.cli(["run", "-e", `await pi.bash("touch ${name}")`]));
      await textOf(region("Waiting for you")).toContain(`touch ${name}`);
    }
    await page.getByRole("button", { name: "Allow once", disabled: false }).nth(1).waitFor();
    await page.clock.install();
    await page.clock.pauseAt(Date.now() + 60_000);
    const [first] = (await view.get("now")).questions;
    await view.post(`questions/${first.id}`, { answer: "deny" });
    await textOf(region("Waiting for you")).not.toContain("touch a");
    await page.getByRole("button", { name: "Allow once" }).dispatchEvent("click");
    await page.clock.resume();
    await page.getByRole("button", { name: "Deny" }).click();
    await Promise.all(runs);
    expect(project.files()).toEqual({});
  });

  it("shows the new plan in place of an undo whose plan has changed", async () => {
    const project = tempProject();
    const code = 'await pi.write("a.txt", "a");';
    const { runId } = await project.exec(`${code} throw new Error("stop")`);
    const { page, go, button } = await open(project);
    await go(`runs/${runId}`);
    await button("Undo…").click();
    await textOf(page.getByRole("dialog")).toMatch(/1 file will change.*Will be removed/s);
    await project.exec(`${code} await pi.write("b.txt", "b");`, { resume: runId });
    await button("Undo").click();
    await textOf(page.getByRole("dialog")).toMatch(/2 files will change.*the plan has changed/s);
    expect(project.files()).toEqual({ "a.txt": "a", "b.txt": "b" });
    await button("Undo").click();
    await textOf(page.getByRole("status")).toContain("removed 2 files");
    await go("runs");
    await page.getByRole("link", { name: `undo ${runId}` }).click();
    await textOf(page.locator(".facts")).toContain(`undo ${runId}`);
  });

  it("counts all calls in flight, and follows the output of each", async () => {
    const project = tempProject();
    const { page, region } = await open(project);
    const command = `until [ -e more ]; do sleep 0.2; done; echo step$((1+\${n})); ${UNTIL_GO}`;
    const code = `await Promise.all([1, 2, 3, 4, 5, 6, 7].map((n) => pi.bash(\`${command}\`)))`;
    const running = project.cli(["run", "--allow", "execute", "-e", code]);
    await page.getByRole("link", { name: "2 more calls in flight" }).click();
    await page.getByRole("option").last().click();
    project.write({ more: "" });
    await textOf(region("Selected call")).toContain("step8");
    project.write({ go: "" });
    await running;
  });

  it("keeps eight tabs live, also after the first has closed", async () => {
    const project = tempProject();
    const { page, view } = await open(project);
    const tabs = await Promise.all(Array.from({ length: 7 }, () => page.context().newPage()));
    for (const tab of tabs) {
      await tab.goto(`${view.address.href}#/runs`);
      await tab.getByText("live", { exact: true }).waitFor();
    }
    await project.exec('return "first"');
    for (const tab of tabs) await textOf(tab.locator("tbody")).toContain("first");
    await page.close();
    await project.exec('return "second"');
    for (const tab of tabs) await textOf(tab.locator("tbody")).toContain("second");
  });

  it("pages and filters the runs", async () => {
    const project = tempProject();
    await project.exec('throw new Error("oldest")');
    for (let index = 0; index < 50; index++) await project.exec(`return ${index}`);
    const { page, go } = await open(project);
    await go("runs");
    await textOf(page.locator("tbody")).toContain("return 49");
    await page.getByRole("link", { name: "Older" }).click();
    await textOf(page.locator("tbody a")).toBe('throw new Error("oldest")');
    await page.getByLabel("Status").selectOption("completed");
    await expect.poll(() => page.locator("tbody tr").count(), PATIENCE).toBe(50);
    await page.getByLabel("Changed files").click();
    await textOf(page.locator("main")).toContain("No run matches");
  });

  it("shows a session with its child, its claim, its task and what was spent", async () => {
    const scripts = { work: [call("ls", {}), HANG] };
    const project = await inProcessProject(scripts, { allow: ["agent", "execute"], participant: { name: "main" } });
    const { page, region, button, go } = await open(project);
    await project.exec(`await mesh.claim({ paths: "src" }); await agents.spawn({ task: "work", name: "helper" });
      await pi.bash("echo up$((1+1)); ${UNTIL_GO}", { background: true });`);
    await textOf(region("Participants")).toMatch(/main.*\ssrc\s.*helper.*\$0\.0020/s);
    await textOf(page.locator(".nested")).toBe("helper agent");
    await textOf(region("Tasks")).toContain("up2");
    await button("Stop", region("Tasks")).click();
    await region("Tasks").waitFor({ state: "detached" });
    await go("runs");
    await textOf(region("Usage")).toMatch(/1\.5K tokens.*\$0\.0020 cost/s);
  });

  it("sends an actor a follow-up, and shows the message as text", async () => {
    const project = actorProject();
    const { id } = await (await project.join("one")).agents.create({ name: "a", instructions: "Help." });
    const { page, go, button } = await open(project);
    await go(`agents/${id}`);
    await page.getByLabel("Message").fill('Say "hi".');
    await button("Follow up").click();
    await textOf(page.locator(".turn > p")).toBe('From the user, in the live view: Say "hi".\n<Say "hi".>');
  });

  it("stops a program", async () => {
    const project = tempProject();
    const { button, region } = await open(project);
    const running = project.cli(["run", "--json", "--allow", "execute", "-e", `await pi.bash("${UNTIL_GO}")`]);
    await button("Stop", region("Running programs")).click();
    expect(JSON.parse((await running).stdout).status).toBe("cancelled");
  });

  it("follows a child's conversation while a message is typed, and steers and stops it", async () => {
    const reply = gated({ text: MARKUP, ...call("ls", {}) });
    const project = await inProcessProject({ work: [reply, gated({}), HANG], [MARKUP]: [HANG] });
    const { page, button, region } = await open(project);
    project.startHost(`await agents.run({ task: "work", name: ${JSON.stringify(MARKUP)} })`);
    await region("Participants").getByRole("link", { name: MARKUP }).click();
    await page.getByLabel("Message").pressSequentially("be brief");
    reply.open();
    await textOf(page.getByLabel("Conversation")).toContain(MARKUP);
    expect([await focused(page), await page.getByLabel("Message").inputValue()]).toEqual(["Message", "be brief"]);
    await button("Steer").click();
    await expect.poll(() => page.getByLabel("Message").inputValue(), PATIENCE).toBe("");
    await button("Stop").click();
    await textOf(page.locator("main")).toContain("takes no messages");
    await page.getByRole("link", { name: "Agents" }).click();
    await textOf(region("Agents")).toContain(MARKUP);
    expect(await page.locator("img, u").count()).toBe(0);
  });

  it("shows markup and control characters as text", async () => {
    const project = tempProject();
    const { page, region, button, go } = await open(project);
    const shows = async (locator, text = MARKUP) => {
      await textOf(locator).toContain(text);
      expect(await page.locator("img, u").count()).toBe(0);
    };
    const code = `const text = "${MARKUP}"; console.log(text); await pi.write(text, text + "\\u202e");
      await pi.bash("echo '" + text + "\\u202e\\u001b'; ${UNTIL_GO}"); throw new Error(text);`;
    const running = project.cli(["run", "-e", code]);
    await shows(region("Waiting for you"), `${MARKUP}\\u202e\\u001b`);
    await button("Allow once").click();
    await shows(region("Running programs").locator("pre"));
    project.write({ go: "" });
    await running;
    await go("runs");
    await shows(region("Runs"));
    await page.locator("tbody a").click();
    await page.getByRole("option").first().click();
    for (const name of ["Code", "Shown to the model", "Selected call", "Logs"]) await shows(region(name));
    for (const selector of ["[role=listbox]", "summary"]) await shows(page.locator(selector));
    await shows(page.locator(".d2h-ins"), `${MARKUP}\\u202e`);
    await button("Undo…").click();
    await shows(page.getByRole("dialog").locator(".d2h-del"));
  });

  it("keeps few rows in the document for a run of 10,000 calls", async () => {
    const project = tempProject();
    const { runId } = await project.exec("for (let i = 1; i <= 10000; i++) await pi.exists(`file-${i}.txt`);");
    const { page, go, region } = await open(project);
    await go(`runs/${runId}`);
    await textOf(region("Calls")).toContain("10,000");
    await page.getByRole("listbox").press("End");
    await textOf(page.getByRole("option", { selected: true })).toContain("file-10000.txt");
    expect(await page.getByRole("option").count()).toBeLessThan(50);
    await page.getByLabel("Filter calls").fill("file-5000.");
    await textOf(page.getByRole("option")).toMatch(/^5000\s+pi\.exists file-5000\.txt\s+<?[\d.]+ ms$/);
  });

  it("fits a narrow window, and follows the dark scheme", async () => {
    const project = tempProject();
    const long = "long".repeat(50);
    const { runId } = await project.exec(`await pi.write("${long}", "${long}"); throw new Error("${long}");`);
    const { page, go } = await open(project, { viewport: { width: 380, height: 700 } });
    for (const [route, last] of [
      ["runs", "tbody"],
      [`runs/${runId}`, ".diff"],
    ]) {
      await go(route);
      await page.locator(last).waitFor();
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(380);
    }
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    expect(await background()).not.toBe(light);
  });

  it("says what to do when there is nothing to show, or something is broken", async () => {
    const project = tempProject();
    const { page, go, view } = await open(project);
    for (const [route, advice] of [
      ["runs", "fabric-exec run FILE"],
      ["runs?search=nothing", "clear the filters"],
      ["runs/unknown", "See all runs"],
      ["agents", "agents.spawn"],
      ["agents/%", "See all agents"],
      ["nowhere", "no such page"],
    ]) {
      await go(route);
      await textOf(page.locator("main")).toContain(advice);
    }
    view.child.kill();
    await view.done;
    await textOf(page.getByRole("alert")).toContain("Run `fabric-exec ui` again");
    project.startCli(["ui", "--no-open", "--port", view.address.port]);
    await textOf(page.getByRole("alert")).toContain("old or wrong token");
  });
});
