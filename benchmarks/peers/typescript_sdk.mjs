// The TypeScript SDK's server with its defaults: typescript_sdk.mjs FOLDER [PORT].
import { McpServer, createMcpHandler } from "@modelcontextprotocol/server";
import { loadSkills } from "@modelcontextprotocol/server/ext/skills/node";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const [folder, port] = process.argv.slice(2);
const skills = await loadSkills(folder);
const build = () => new McpServer({ name: "peer", version: "1" }, { extensions: [skills] });
if (port) {
  const { createServer } = await import("node:http");
  const { toNodeHandler } = await import("@modelcontextprotocol/node");
  createServer(toNodeHandler(createMcpHandler(build))).listen(Number(port), "127.0.0.1");
} else {
  serveStdio(build);
}
