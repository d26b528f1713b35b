// Files as people save them: other encodings, binary data, look-alike characters and names, and images.
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import sharp from "sharp";
import { describe, expect, it } from "vitest";
import { tempProject } from "../../support/project.js";

const latin1 = (text) => Buffer.from(text, "latin1");
const utf16le = (text) => Buffer.from(text, "utf16le");
const utf16be = (text) => utf16le(text).swap16();
const hex = (digits) => Buffer.from(digits.replaceAll(" ", ""), "hex");
/** 表A and a line feed. The second byte of 表 is that of a backslash. */
const SHIFT_JIS = hex("955c 41 0a");

async function changed(before, code) {
  const project = tempProject(before ? { f: before } : {}, { allow: ["execute"] });
  const outcome = await project.exec(code);
  return { ...outcome, project, bytes: readFileSync(project.path("f")) };
}

describe("an encoding", () => {
  it.each([
    ["UTF-8 with a BOM", Buffer.from("\ufeffzwölf\r\n"), undefined],
    ["UTF-16LE with a BOM", utf16le("\ufeffzwölf\r\n"), undefined],
    ["UTF-16BE with a BOM", utf16be("\ufeffzwölf\r\n"), undefined],
    ["a BOM against the option", utf16le("\ufeffzwölf\r\n"), "latin1"],
    ["UTF-16 without a BOM", utf16le("zwölf\r\n"), "utf16le"],
    ["Latin-1", latin1("zwölf\r\n"), "ISO-8859-1"],
  ])("is read, edited and written back: %s", async (_, before, encoding) => {
    const options = JSON.stringify({ encoding });
    const edited = await changed(
      before,
      `await pi.edit("f", "ö", "ü\\nö", ${options}); return pi.read("f", ${options})`,
    );
    expect(edited.value, edited.text).toBe("zwü\r\nölf\r\n");
    const restored = await edited.project.exec(
      `await pi.write("f", (await pi.read("f", ${options})).replace("ü\\r\\n", ""))`,
    );
    expect(readFileSync(edited.project.path("f")), restored.text).toEqual(before);
    await edited.project.exec("await runs.undo()");
    expect(readFileSync(edited.project.path("f"))).toEqual(edited.bytes);
  });

  it("is kept across the chunks of a large file, which can be paged", async () => {
    const lines = Array.from({ length: 200_000 }, (_, i) => `😀${i}`);
    const { value } = await changed(
      utf16le(`\ufeff${lines.join("\n")}`),
      'return [await pi.read("f"), await pi.read("f", { offset: 150_000, limit: 1 })]',
    );
    expect([value[0] === lines.join("\n"), value[1]]).toEqual([true, "😀149999"]);
  });

  it.each([
    ["Shift-JIS", SHIFT_JIS, 'pi.edit("f", "A", "能", { encoding: "shift_jis" })', hex("955c 945c 0a")],
    ["ASCII in an unknown one", latin1("x = é;"), 'pi.edit("f", "x", "y")', latin1("y = é;")],
    [
      "UTF-8 by name beside a stray byte",
      hex("ff 20 61"),
      'pi.edit("f", "a", "é", { encoding: "utf8" })',
      hex("ff 20 c3a9"),
    ],
    [
      "a conversion",
      latin1("é"),
      'pi.write("f", await pi.read("f", { encoding: "latin1" }), { encoding: "utf-8" })',
      Buffer.from("é"),
    ],
    ["a new file in UTF-16", undefined, 'pi.write("f", "é", { encoding: "utf-16be" })', utf16be("\ufeffé")],
    ["a BOM that the text brings", Buffer.from("\ufeffa"), 'pi.write("f", "\\ufeffb")', Buffer.from("\ufeffb")],
    ["a file with a NUL elsewhere", Buffer.from("a = '\0';"), 'pi.edit("f", "a", "é")', Buffer.from("é = '\0';")],
  ])("allows %s", async (_, before, call, after) => {
    const { bytes, text } = await changed(before, `await ${call}`);
    expect(bytes, text).toEqual(after);
  });

  it.each([
    ["UTF-8 put into Latin-1", latin1("x // grün"), 'pi.edit("f", "x", "schön")'],
    ["an old text that is not ASCII", latin1("grün"), 'pi.edit("f", "grün", "red")'],
    ["UTF-8 written over Latin-1", latin1("grün"), 'pi.write("f", "schön")'],
    ["half a Shift-JIS character", SHIFT_JIS, 'pi.edit("f", "\\\\", "/")'],
    ["UTF-16 without a BOM", utf16le("v=1\n"), 'pi.edit("f", "1", "22")'],
    ["a binary file", hex("00ff 41 00"), 'pi.edit("f", "A", "BB")'],
    ["a character that the encoding lacks", latin1("é"), 'pi.edit("f", "é", "表", { encoding: "latin1" })'],
    ["a wrong encoding", hex("41 81"), 'pi.edit("f", "A", "B", { encoding: "shift_jis" })'],
    ["a text read in a wrong one", hex("41 81"), 'pi.write("f", await pi.read("f", { encoding: "shift_jis" }))'],
  ])("refuses %s", async (_, before, call) => {
    const { bytes, error } = await changed(before, `await ${call}`);
    expect(error).toMatchObject({ code: "data_loss", message: expect.stringMatching(/^f .*encoding/) });
    expect(bytes).toEqual(before);
  });

  it("is asked for in the text, when a program has worked on replaced bytes", async () => {
    const { text } = await changed(latin1("Müller\nMöller"), 'return new Set((await pi.read("f")).split("\\n")).size');
    expect(text).toMatch(/^1\n\n\[Not valid utf-8.*: f\. Pass `encoding`/);
  });

  it("that is unknown is refused", async () => {
    expect((await changed("a", 'return pi.read("f", { encoding: "base64" })')).error.message).toContain("latin1");
  });
});

it("shows binary data as one line, and gives the program valid UTF-8 exactly", async () => {
  const project = tempProject({ gz: gzipSync(randomBytes(30_000)), nuls: "a\0b".repeat(9000) }, { allow: ["execute"] });
  const { value, text } = await project.exec(
    'return [await pi.read("gz"), await pi.read("nuls"), await pi.bash("cat gz")]',
  );
  expect(value[1]).toBe("a\0b".repeat(9000));
  expect([text.match(/binary/g).length, text.length < 500]).toEqual([3, true]);
});

describe("a loose edit", () => {
  it.each([
    ["curly quotes", "“go” – now\nold", '"go" - now\nold', '"go" - now\nnew', "“go” – now\nnew"],
    ["quotes between two changes", "a “b” c", 'a "b" c', 'x "b" y', "x “b” y"],
    ["trailing blanks", "one  \ntwo\t\nthree", "one\ntwo\nthree", "one\n2\nthree", "one  \n2\t\nthree"],
    ["mixed line endings", "a\r\nb\nc\r\n", "a\nb\nc", "a\nb\nC", "a\r\nb\nC\r\n"],
    ["decomposed accents", "re\u0301sume\u0301 page", "résumé page", "résumé file", "re\u0301sume\u0301 file"],
    ["composed accents", "résumé page", "re\u0301sume\u0301", "cv", "cv page"],
    ["ligatures and wide letters", "ﬁle（１）x", "file(1)x", "file(1) y", "ﬁle（１） y"],
    ["decomposed Hangul", `${"한글".normalize("NFD")} a`, "한글 a", "한글 b", `${"한글".normalize("NFD")} b`],
    ["a change inside an ellipsis", "wait… go", "wait... go", "wait.. go", "wait.. go"],
    ["blanks that it means to remove", "“a” \nb", '"a"  \nb', '"a"\nb', "“a”\nb"],
  ])("keeps the rest: %s", async (_, before, oldText, newText, after) => {
    const { bytes, text } = await changed(
      before,
      `await pi.edit("f", ${JSON.stringify(oldText)}, ${JSON.stringify(newText)})`,
    );
    expect(bytes.toString(), text).toBe(after);
  });

  it("never takes a part of a character", async () => {
    expect((await changed("ﬁ", 'await pi.edit("f", "f", "x")')).error.code).toBe("edit_failed");
  });

  it("always gives the new text, up to look-alikes", async () => {
    const project = tempProject();
    const fabric = await project.fabric();
    const fold = (text) =>
      text
        .normalize("NFKC")
        .replace(/[“”]/g, '"')
        .replace(/[ \t]*\r?\n/g, "\n");
    const text = fc.string({ unit: fc.constantFrom(...'ab “”"…ﬁé\n\t.', "e\u0301", "\r\n"), maxLength: 12 });
    const property = fc.asyncProperty(text, text, async (middle, other) => {
      const [before, newText] = [`<“${middle}>`, `<"${fold(other)}x>`];
      project.write({ f: before });
      await fabric.call("pi.edit", { path: "f", oldText: fold(before), newText });
      expect(fold(project.read("f"))).toBe(fold(newText));
      expect(project.read("f").startsWith("<“")).toBe(true);
    });
    await fc.assert(property, { numRuns: 300 });
  });
});

describe("a path", () => {
  it.each([
    ["re\u0301sume\u0301/cafe\u0301.txt", "résumé/café.txt"],
    ["café.txt", "cafe\u0301.txt"],
    ["Capture d’e\u0301cran 9.41\u202fAM.txt", "Capture d'écran 9.41 AM.txt"],
    ["a b/c.txt", "a\u00a0b/c.txt"],
  ])("finds %j by another spelling, and creates no second file", async (onDisk, typed) => {
    const project = tempProject({ [onDisk]: "a" });
    const code = 'await pi.edit(π.p, "a", "b"); await pi.write(π.p, await pi.read(π.p) + "c"); return pi.exists(π.p)';
    expect((await project.exec(code, { payloads: { p: typed } })).value).toBe(true);
    expect(project.files()).toEqual({ [onDisk]: "bc" });
  });

  it("means the name as it is written where that exists, and can be renamed to another spelling", async () => {
    const project = tempProject({ "it's": "1", "it’s": "2", "e\u0301": "" });
    const { value } = await project.exec(
      'await pi.move("e\\u0301", "\\u00e9"); return [await pi.read("it\'s"), await pi.read("it’s")]',
    );
    expect([value, readdirSync(project.cwd).includes("\u00e9")]).toEqual([["1", "2"], true]);
  });

  it("may be a file URL, which is judged as its path is", async () => {
    const project = tempProject();
    const write = (url) => project.exec('await pi.write(π.url, "x")', { payloads: { url } });
    await write(pathToFileURL(project.path("n 1#.txt")).href);
    expect((await write(pathToFileURL(project.path("../out")).href)).error.code).toBe("denied");
    expect((await write("file://src/a")).error.code).toBe("invalid_arguments");
    expect(project.files()).toEqual({ "n 1#.txt": "x" });
  });
});

describe("an image", () => {
  const noise = (width, height) => sharp(randomBytes(width * height * 3), { raw: { width, height, channels: 3 } });
  const attached = async (file) => {
    const outcome = await tempProject({ file }).exec('return pi.read("file")');
    const bytes = Buffer.from(outcome.images[0]?.data ?? "", "base64");
    return { ...outcome, bytes, mimeType: outcome.images[0]?.mimeType };
  };

  it("is shrunk to what models accept, and turned upright", async () => {
    const heavy = await attached(await noise(1900, 1900).png().toBuffer());
    expect([heavy.mimeType, heavy.images[0].data.length < 5 * 2 ** 20]).toEqual(["image/jpeg", true]);
    const photo = await attached(await noise(3000, 300).withMetadata({ orientation: 6 }).jpeg().toBuffer());
    expect(await sharp(photo.bytes).metadata()).toMatchObject({ width: 200, height: 2000 });
    expect(photo.text).toContain("shrunk from 300x3000 to 200x2000");
  });

  it("is converted from BMP", async () => {
    const header = "424d 3a000000 00000000 36000000 28000000 01000000 01000000 0100 1800 00000000 04000000";
    const { mimeType, bytes } = await attached(hex(`${header} ${"00".repeat(16)} 1020ff00`));
    expect([mimeType, await sharp(bytes).raw().toBuffer()]).toEqual(["image/png", hex("ff2010")]);
  });

  it("is refused if it is damaged", async () => {
    const { error, images } = await attached(hex("89504e470d0a1a0a 0000"));
    expect([error.message.includes("cannot be shown"), images]).toEqual([true, []]);
  });

  it("of a type that models refuse is not attached for any provider", async () => {
    const run = (_, { attach }) => attach({ type: "image", mimeType: "image/svg+xml", data: "PHN2Zy8+" });
    const actions = { draw: { description: "", risk: "read", input: {}, run } };
    const project = tempProject({}, { providers: [{ name: "art", description: "", actions }] });
    const { images, text } = await project.exec("await art.draw()");
    expect([images, text.includes("image/svg+xml")]).toEqual([[], true]);
  });
});
