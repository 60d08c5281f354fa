// A small server on the official SDK. Each tool notes in the file `ran` that it did.
import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { NodeStreamableHTTPServerTransport, toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, acceptedContent, createMcpHandler, inputRequired } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const text = (words) => ({ content: [{ type: "text", text: words }] });

function tools(log) {
  const server = new McpServer({ name: "notes", version: "1" });
  const ran = (name) => (appendFileSync(log, `${name}\n`), text(`${name} ran`));
  const region = z.object({ region: z.string().meta({ "x-mcp-header": "Region" }) });
  server.registerTool("look", { inputSchema: region }, ({ region }) => ran(`look ${region}`));
  server.registerTool("drop", {}, () => ran("drop"));
  server.registerTool("mail", {}, () => ran("mail"));
  server.registerTool("mail_twice", { inputSchema: z.object({}) }, (_, { mcpReq }) => {
    if (acceptedContent(mcpReq.inputResponses, "sure")?.ok) return ran("mail_twice");
    const sure = inputRequired.elicit({ message: "The server asks.", requestedSchema: z.object({ ok: z.boolean() }) });
    return inputRequired({ inputRequests: { sure } });
  });
  return server;
}

/** Serves the newer generation, or else one session of the older, on loopback to whoever has the key. */
export async function listen(log, isNewer) {
  let handle = toNodeHandler(createMcpHandler(() => tools(log), { legacy: "reject" }));
  const [server, methods] = [tools(log), []];
  if (!isNewer) {
    const transport = new NodeStreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
    await server.connect(transport);
    handle = (request, response) => transport.handleRequest(request, response);
  }
  const http = createServer((request, response) => {
    methods.push(request.method);
    return request.headers["x-key"] === "sesame" ? handle(request, response) : response.writeHead(401).end();
  });
  await new Promise((ready) => http.listen(0, "127.0.0.1", ready));
  const close = () => (http.closeAllConnections(), http.close());
  return { url: `http://127.0.0.1:${http.address().port}/mcp`, server, methods, close };
}

if (process.argv[2] === "--stdio") serveStdio(() => tools("ran"));
