"""Kueue's /metrics page, from the request to the submitted series.

`scraper` runs one scrape: `fetch` downloads the page, `page` cuts it into families, and `selection` picks the lines
that count. `pipeline` is the plain path from those lines to the Agent, and `cache` is the fast path, which sends the
same with less work. Everything here belongs to the check's thread, unless its docstring says otherwise.
"""
