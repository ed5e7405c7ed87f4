"""Take the picture of the page that the manual shows: python -m scripts.page_picture

It needs `chromium`, and the extras `test` and `browser`.
"""

import os
import tempfile

from tests.harness import TOP, http_server
from tests.outside.chromium import chromium


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["SKILLS_MCP_CACHE_DIR"] = cache
        with http_server(TOP / "skills") as server, chromium() as browser:
            page = browser.new_page(viewport={"width": 1120, "height": 640})
            page.goto(f"{server.url}/?skill=release-notes")
            page.screenshot(path=TOP / "docs/page.png")


if __name__ == "__main__":
    main()
