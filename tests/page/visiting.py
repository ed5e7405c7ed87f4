"""Reading the page as a browser would, without one."""

import html
import re
from html.parser import HTMLParser

HOSTILE = """
<script>document.title = "ran"</script>
<img src="REMOTE/tag.png" onerror="document.title = 'ran'">
<svg onload="document.title = 'ran'"><image href="REMOTE/svg.png"/></svg>
<iframe src="REMOTE/frame"></iframe> <meta http-equiv="refresh" content="0;url=REMOTE/go">
<style>body { background: url(REMOTE/style.png) }</style>

[one](javascript:document.title='ran') [two](JaVaScRiPt&colon;document.title='ran')
[three](data:text/html,<script>document.title='ran'</script>) <javascript:document.title='ran'>
[four](vscode://file/x) [five](//127.0.0.1/x) [six](x "a\\" onmouseover=\\"document.title='ran'")

![remote](REMOTE/image.png) ![drawing](drawing.svg) ![inline](data:image/png;base64,AAAA)
![disguised](disguised.png) [![nested](REMOTE/badge.png)](page.html)

```"><script>document.title='ran'</script>
code
```
"""
SVG = """<svg xmlns="http://www.w3.org/2000/svg" onload="document.title = 'ran'">
<script>fetch("REMOTE/from-svg")</script><image href="REMOTE/in-svg.png"/></svg>"""


def hostile_skill(remote):
    """Arguments for `skill`. All that it would fetch is at `remote`."""
    files = {
        "drawing.svg": SVG,
        "disguised.png": SVG,
        "page.html": HOSTILE,
        "notes.md": HOSTILE,
    }
    return {
        "body": HOSTILE.replace("REMOTE", remote),
        "description": f"'</title><img src={remote}/description.png><script>1</script>'",
        "extra": f"'<img src={remote}/key.png>': '<img src={remote}/value.png>'\n",
        "files": {path: text.replace("REMOTE", remote) for path, text in files.items()},
    }


def main_of(reply):
    return reply.text.partition("<main")[2].partition("</main>")[0]


def words_of(reply):
    text = re.sub(r"<[^>]*>", "", "<" + main_of(reply))
    return " ".join(html.unescape(text).split())


def tags_of(reply):
    """Each element of the content, with its attributes."""
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda name, attributes: tags.append((name, dict(attributes)))
    parser.feed("<main" + main_of(reply))
    return tags


def link_named(reply, words):
    found = re.search(rf'<a [^>]*href="([^"]*)"[^>]*>{re.escape(words)}[ <]', reply.text)
    return found and html.unescape(found[1])


def listed(reply):
    return re.findall(r'<h2><a href="\?skill=([^"]*)"', reply.text)


def link_of(process):
    """What `browse` has printed."""
    line = process.process.stdout.readline().decode()
    return re.search(r"http://127\.0\.0\.1:\d+/\S+", line + process.log)[0]
