"""usage: read_report.py FILE... -- TEXT...

Reads reports as their consumers would. Each file is named after its format. Fails if a name became
anything but text, or if one of the texts, white space aside, is not in a report.
"""

import csv
import io
import json
import re
import sys
import unicodedata
from xml.etree import ElementTree

DIRECTION_MARKS = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def read_text(content: str) -> str:
    for char in content:
        control = unicodedata.category(char) in ("Cc", "Zl", "Zp") and char not in "\n\t"
        assert not control and char not in DIRECTION_MARKS, f"a terminal would act on {char!r}"
    return content


def read_json(content: str) -> str:
    def strings(value: object) -> str:
        if isinstance(value, dict):
            return strings(list(value.items()))
        if isinstance(value, (list, tuple)):
            return "\n".join(map(strings, value))
        return str(value)

    return strings(json.loads(content))


def read_csv(content: str) -> str:
    rows = list(csv.reader(io.StringIO(read_text(content)), strict=True))
    assert len(rows) == content.count("\n") and len({len(row) for row in rows}) == 1, "ragged"
    for separator in ",;":
        for row in csv.reader(io.StringIO(content), delimiter=separator):
            for cell in row:
                formula = re.match(r"\s*[-=+@]", cell)
                assert not formula or re.fullmatch(r"[-+][0-9.e+-]+", cell), f"formula {cell!r}"
    return "\n".join(cell for row in rows for cell in row)


def read_markdown(content: str) -> str:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    ours = "heading paragraph bullet_list list_item blockquote table thead tbody tr th td strong"
    texts = []
    for block in parser.parse(read_text(content)):
        strong = False
        for token in block.children or [block]:
            kind = re.sub("_(open|close)$", "", token.type)
            assert (
                kind in ours.split() + ["inline", "text", "code_block"] or token.content == "<br>"
            ), f"markup {token.type} in {block.content!r}"
            strong = token.type == "strong_open" or (strong and token.type != "strong_close")
            assert not (strong and token.content == "bold"), "a name set bold type"
            texts.append(token.content)
    # GitHub also links bare addresses.
    assert not re.search(r"(?m)^(?!    ).*([^\\]://|www\.)", content), "an address would be linked"
    return "\n".join(texts)


def read_ktap(content: str) -> str:
    planned: dict[str, int] = {}
    seen: dict[str, int] = {}
    for line in read_text(content).splitlines():
        indent, rest = re.fullmatch("( *)(.*)", line).groups()
        if plan := re.fullmatch(r"1\.\.(\d+)", rest):
            assert planned.get(indent) == seen.get(indent), "a plan was not kept"
            planned[indent], seen[indent] = int(plan[1]), 0
        elif result := re.fullmatch(r"(?:not )?ok (\d+) [^#]*(# ERROR [^#]*)?", rest):
            seen[indent] += 1
            assert int(result[1]) == seen[indent], f"out of turn: {line!r}"
        else:
            assert rest == "KTAP version 1" or rest.startswith("# "), f"stray line {line!r}"
    assert planned == seen, "a plan was not kept"
    return content.replace("\\x23", "#")


def read_junit(content: str) -> str:
    root = ElementTree.fromstring(read_text(content).encode())
    ours = "testsuites testsuite testcase properties property failure error skipped system-out"
    assert {element.tag for element in root.iter()} <= set(ours.split()), "a foreign element"
    assert int(root.attrib["tests"]) == len(list(root.iter("testcase")))
    return "\n".join(text for e in root.iter() for text in [e.text or "", *e.attrib.values()])


def main() -> None:
    split = sys.argv.index("--")
    for form in sys.argv[1:split]:
        with open(form, encoding="utf-8", newline="") as file:
            content = file.read()
        try:
            text = "".join(globals().get(f"read_{form}", read_text)(content).split())
            # The narrow columns of a mail interleave the lines of a name with other cells.
            for name in sys.argv[split + 1 :] if form not in ("messages", "mail") else []:
                assert "".join(name.split()) in text, f"{name!r} is missing"
        except AssertionError as error:
            sys.exit(f"{form}: {error}\n{content[:8000]}")


main()
