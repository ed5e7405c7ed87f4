"""The Python SDK's server with its defaults: python_sdk.py FOLDER [PORT]."""

import sys

from mcp.extensions.skills.server import Skills
from mcp.server import MCPServer

server = MCPServer("peer", extensions=[Skills(sys.argv[1])])
if len(sys.argv) > 2:
    server.run("streamable-http", port=int(sys.argv[2]))
else:
    server.run()
