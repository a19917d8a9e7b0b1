"""Makes flame graphs of known stacks, and reads what a browser shows of them."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence
from urllib.parse import parse_qsl

from . import mixstack
from .browser import Browser

# Boxes are in the order of their names, so each one's place follows from these.
FOLDED = """\
main;app/Cache$Entry.get_[j] 100
main;parse 50
main;parse;parse;memcpy 250
main;write;memcpy 200
main;write;vfs_write_[k] 400
"""


def make_page(folder: Path, *folded: str, flags: Sequence[str] = ()) -> Path:
    """Of one text of folded stacks, or the diff of two."""
    inputs = [folder / f"{i}.folded" for i in range(len(folded))]
    for path, text in zip(inputs, folded):
        path.write_text(text)
    output = folder / f"{len(list(folder.glob('*.html')))}.html"
    result = mixstack.run("diff" if len(folded) == 2 else "convert", *inputs, *flags, "-f", output)
    assert result.status == 0, result.stderr
    return output


def table_of(page: Browser) -> list[tuple[str, str, str]]:
    cells = page.texts("#table-rows td")
    return [(name, self.split()[0], total.split()[0])
            for self, total, name in zip(cells[::3], cells[1::3], cells[2::3])]


def calls_of(page: Browser, side: str) -> list[tuple[str, int]]:
    """The chosen frame's "callers" or "callees", each with its total."""
    names = page.evaluate("[...document.querySelectorAll(arguments[0])].map(it => it.value)",
                          f"#{side} button")
    return [(name, int(cell.split()[0].replace(",", "")))
            for name, cell in zip(names, page.texts(f"#{side} .bar"))]


def labels_of(page: Browser) -> list[str]:
    """The texts in the boxes that are in sight, from the root on."""
    labels: list[str] = page.evaluate("""(() => {
        const context = document.getElementById('graph').getContext('2d'), labels = [];
        context.fillText = text => labels.push(text);
        page.graph.draw();
        delete context.fillText;
        page.graph.draw();
        return labels;
    })()""")
    return labels


def view_of(page: Browser) -> dict[str, str]:
    """What the URL says."""
    return dict(parse_qsl(page.url.partition("#")[2]))


def is_in_sight(page: Browser, selector: str) -> bool:
    """Whether both ends of the first such element can be seen without scrolling."""
    return bool(page.evaluate("""(node => {
        const { left, right, top, bottom } = node.getClientRects()[0];
        return [[left + 3, top + 3], [right - 3, bottom - 3]]
            .every(point => node.contains(document.elementFromPoint(...point)));
    })(document.querySelector(arguments[0]))""", selector))
