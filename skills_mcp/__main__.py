from skills_mcp.cli import main

main()
