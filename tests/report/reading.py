"""What a reader would find on a page, without a browser."""

import json
import re
from collections import defaultdict
from html import unescape


class Page:
    def __init__(self, html):
        self.body = html[html.index("<body>") : html.index("<script>")]
        self.text = _words(self.body)
        pairs = re.findall(r"<dt>(.*?)</dt><dd>(.*?)</dd>", self.body)
        self.figures = {unescape(label): unescape(value) for label, value in reversed(pairs)}  # the first
        self.charts = defaultdict(list)
        for kind, values in re.findall(r"""data-chart="(\w+)"[^>]*? data-values='(.*?)'""", self.body):
            self.charts[kind].append(json.loads(values))


def _words(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


def by_label(parts, key):
    return {part["label"]: part[key] for part in parts}
