import pytest
from mcp.extensions.skills.client import SkillsClientExtension
from mcp.server import MCPServer

from skills_mcp import add_skills
from tests.harness import connect, eventually, skill, tool_text
from tests.transport.in_process import hosted


def application():
    server = MCPServer("shop", instructions="Be polite.")
    server.tool(name="price")(lambda item: f"{item}: 3")
    server.prompt(name="hello")(lambda: "Hello.")
    server.resource("shop://hours", name="hours")(lambda: "Nine to five.")
    return server


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_skills_stand_beside_an_applications_own_features(root, mode):
    skill(root, "refund", files={"policy.md": "Thirty days."})
    server = application()
    async with (
        add_skills(server, root),
        hosted(server.streamable_http_app()) as url,
        connect(f"{url}/mcp", mode) as client,
    ):
        assert client.instructions.startswith("Be polite.\n\n1 skill is available")
        assert [tool.name for tool in (await client.list_tools()).tools][:2] == ["price", "load_skill"]
        assert [prompt.name for prompt in (await client.list_prompts()).prompts] == ["hello", "refund"]
        assert [resource.name for resource in (await client.list_resources()).resources] == ["hours", "refund"]
        assert await tool_text(client, "price", item="tea") == "tea: 3"
        assert (await client.get_prompt("hello")).messages[0].content.text == "Hello."
        assert (await client.read_resource("shop://hours")).contents[0].text == "Nine to five."
        assert str(root) not in await tool_text(client, "load_skill", name="refund")
        skills = client.extension(SkillsClientExtension)
        [entry] = (await skills.list_skills()).skills
        assert (await skills.read_file(entry, "policy.md")).text == "Thirty days."

        skill(root, "later")
        assert await tool_text(client, "load_skill", name="later") == "Do it."

        async def prompts_listed():
            return len((await client.list_prompts()).prompts) == (2 if mode == "legacy" else 3)

        await eventually(prompts_listed)


async def test_clash_of_tool_names_raises(root):
    server = application()
    server.tool(name="load_skill")(lambda: "Mine.")
    with pytest.raises(ValueError, match="load_skill"):
        async with add_skills(server, root):
            pass
