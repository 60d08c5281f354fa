// The official client and real servers, on either side of `sayso mcp`. SAYSO names the binary.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import test from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { listen } from "./server.js";

const SAYSO = resolve(process.env.SAYSO);
const here = (name) => fileURLToPath(new URL(name, import.meta.url));
const LISTS = 'model = "none"\n[tools]\ndeny = ["drop"]\nask = ["mail*"]\n';

function project(t, files) {
  const cwd = realpathSync(mkdtempSync(join(tmpdir(), "sayso-")));
  const env = { HOME: join(cwd, "home"), SAYSO_HOME: join(cwd, "home/sayso") };
  const sayso = (...args) => execFileSync(SAYSO, args, { cwd, env, encoding: "utf8", stdio: "pipe" });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  sayso("trust");
  const clients = [];
  t.after(async () => {
    for (const client of clients) await client.close();
    rmSync(cwd, { recursive: true });
  });
  async function connect(args, options, answer) {
    const client = new Client({ name: "test", version: "1" }, options);
    if (answer) client.setRequestHandler("elicitation/create", ({ params }) => answer(params.message));
    clients.push(client);
    await client.connect(new StdioClientTransport({ command: SAYSO, args: ["mcp", ...args], cwd, env, stderr: "ignore" }));
    return client;
  }
  return { cwd, sayso, connect, read: (name) => readFileSync(join(cwd, name), "utf8") };
}

async function until(probe) {
  for (let tries = 0; tries < 600; tries++, await sleep(50)) if (probe()) return probe();
  assert.fail(`never came: ${probe}`);
}

test("the filesystem server writes what is allowed or approved, and nothing else", async (t) => {
  const { cwd, sayso, connect, read } = project(t, {
    "POLICY.md": "Never create or change `blocked.txt`. Ask before creating or changing `held.txt`.",
  });
  const client = await connect(["--", process.execPath, here("node_modules/.bin/mcp-server-filesystem"), cwd]);
  assert.ok((await client.listTools()).tools.some((tool) => tool.name === "write_file"));
  const write = (name) => client.callTool({ name: "write_file", arguments: { path: join(cwd, name), content: "ran" } });

  const held = write("held.txt");
  const { id } = JSON.parse(await until(() => sayso("pending", "--json")));
  await write("allowed.txt");
  const blocked = await write("blocked.txt");
  assert.ok(blocked.isError && blocked.content[0].text.includes("Never create or change `blocked.txt`."));
  const moved = { source: join(cwd, "allowed.txt"), destination: join(cwd, "blocked.txt") };
  assert.ok((await client.callTool({ name: "move_file", arguments: moved })).isError);
  assert.deepEqual(["allowed.txt", "blocked.txt", "held.txt"].map((name) => existsSync(join(cwd, name))), [true, false, false]);
  sayso("approve", id);
  assert.ok(!(await held).isError);
  assert.equal(read("held.txt"), "ran");
  assert.match(sayso("log", "--json", "--tool", "write_file"), /"destructiveHint":true/);
});

for (const transport of ["stdio", "HTTP"]) {
  for (const isNewer of [false, true]) {
    test(`${transport}, in the ${isNewer ? "newer" : "older"} generation, asks through the client`, async (t) => {
      const { cwd, connect, read } = project(t, { "sayso.toml": LISTS });
      const http = transport === "HTTP" && (await listen(join(cwd, "ran"), isNewer));
      if (http) t.after(http.close);
      const args = http ? ["--url", http.url, "--header", "X-Key: sesame"] : ["--", process.execPath, here("server.js"), "--stdio"];
      const versionNegotiation = isNewer ? { mode: { pin: "2026-07-28" } } : undefined;
      const [questions, answers] = [[], ["accept", "cancel", "decline", "accept", "accept"]];
      const client = await connect(args, { capabilities: { elicitation: { form: {} } }, versionNegotiation }, (message) => {
        const action = answers[questions.push(message) - 1];
        return action === "accept" ? { action, content: { ok: true } } : { action };
      });
      await client.listTools();

      await client.callTool({ name: "look", arguments: { region: "Zürich" } });
      const isStopped = async (name) => (await client.callTool({ name, arguments: {} })).isError === true;
      const stops = [];
      for (const name of ["drop", "mail", "mail", "mail", "mail", "mail_twice"]) stops.push(await isStopped(name));
      assert.deepEqual(stops, [true, false, true, true, true, false]);
      assert.equal(read("ran"), "look Zürich\nmail\nmail_twice\n");
      assert.deepEqual(questions.map((own) => own.slice(0, 5)), ["Sayso", "Sayso", "Sayso", "Sayso", "The s"]);
    });
  }
}

test("a session over HTTP hears what the server says unasked, and is ended", async (t) => {
  const { cwd, connect } = project(t, { "sayso.toml": LISTS });
  const http = await listen(join(cwd, "ran"), false);
  t.after(http.close);
  await assert.rejects(connect(["--url", http.url]), /401.*--header/);
  const client = await connect(["--url", http.url, "--header", "X-Key: sesame"]);
  let hasChanged = false;
  client.setNotificationHandler("notifications/tools/list_changed", () => (hasChanged = true));
  await until(() => (http.server.sendToolListChanged(), hasChanged));
  await client.close();
  await until(() => http.methods.includes("DELETE"));
});

test("a client finds the generation by itself, and is told when the server is gone", async (t) => {
  const { cwd, connect } = project(t, { "sayso.toml": LISTS });
  for (const isNewer of [false, true]) {
    const http = await listen(join(cwd, "ran"), isNewer);
    t.after(http.close);
    const client = await connect(["--url", http.url, "--header", "X-Key: sesame"], { versionNegotiation: { mode: "auto" } });
    assert.equal((await client.listTools()).tools.length, 4);
    http.close();
    await assert.rejects(client.callTool({ name: "look", arguments: { region: "a" } }), /cannot be reached/);
  }
});
