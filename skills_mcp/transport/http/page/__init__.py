"""The page at `/`, on which people read the library.

It has one path, and its query says what to show. So each link is only a query, and holds under any
prefix and behind any proxy.

sign_in.py       the guard in front of it, and cookies.py what that gives a browser
endpoint.py      which part a request asks for; the list, and search
skill.py         one skill and its files; about.py has what stands beside them
markdown.py      a skill's Markdown as harmless HTML, and paging.py a page's worth of anything
chart.py         loads by day
connecting.py    what to paste into a host
html.py          the templates, and the headers of every reply
browsing.py      the page alone, for `skills-mcp browse`
"""
