"""The reference pages and the docstrings cover the product, and name nothing that it lacks."""

import ast
import dataclasses
import inspect
import re

import pytest

import tilecast
from dsl_support import REPOSITORY
from tilecast import Chip, Queue, Tensor, _core, _errors, ascendc, core, mstx, ops
from tools.reference import api_page, extension

SECTIONS = api_page.sections()
LISTED = {name: thing for section in SECTIONS for name, thing in section.objects.items()}
MEMBERS = {
    f"{name}.{key}": getattr(owner, key)
    for name, owner in LISTED.items()
    for key, _ in api_page.members_of(owner, list(LISTED.values()))
}


def page(name):
    return (REPOSITORY / "docs" / f"{name}.md").read_text("utf-8")


def rows_of(text):
    lines = re.findall(r"^\| (.*) \|$(?!\n\|-)", text, re.MULTILINE)
    return [line.split(" | ") for line in lines]


def spans_of(cell):
    return re.findall(r"`([^`]+)`", cell)


def sources(*patterns):
    files = (file for pattern in patterns for file in REPOSITORY.glob(pattern))
    return "\n".join(file.read_text("utf-8") for file in files)


@pytest.mark.parametrize("module", [tilecast, ascendc, core, mstx, ops], ids=lambda m: m.__name__)
def test_every_public_name_has_an_entry(module):
    headings = re.findall(r"^### `(.*)`$", page("api"), re.MULTILINE)
    shown = [LISTED[name] for name in headings]
    assert [name for name in module.__all__ if getattr(module, name) not in shown] == []


def test_every_member_has_an_entry():
    assert {"Tensor.load", "Tensor.dtype", "Chip.result", "Tuning.shortlist"} < set(MEMBERS)
    assert set(re.findall(r"^#### `(.*)`$", page("api"), re.MULTILINE)) == set(MEMBERS)


def documented(text, title):
    section = re.search(rf"^{title}:\n((?: .*\n?)+)", text, re.MULTILINE)
    return re.findall(r"^    \**(\w+): ", section[1], re.MULTILINE) if section else []


def test_every_docstring_names_each_argument_and_field():
    wrong = []
    for name, thing in (LISTED | MEMBERS).items():
        text = inspect.cleandoc(thing.__doc__ or "")
        arguments = documented(text, "Args")
        if dataclasses.is_dataclass(thing):
            wanted = [each.name for each in dataclasses.fields(thing) if each.name[0] != "_"]
            is_right = sorted(arguments + documented(text, "Attributes")) == sorted(wanted)
        elif callable(thing) and (arguments or not inspect.isclass(thing)):
            wanted = [each for each in inspect.signature(thing).parameters if each != "self"]
            is_right = arguments == wanted
        else:
            is_right = True
        if not (text and is_right):
            wrong.append(name)
    assert wrong == []


def test_help_shows_the_text_and_signature_of_the_stubs():
    entries = extension.entries_of(
        sources("python/tilecast/_core.pyi"), sources("python/tilecast/_instructions.pyi")
    )
    assert {"Tensor", "Tensor.load", "Tensor.T", "set_flag", "vadd"} < set(entries)
    for name, (parameters, text) in entries.items():
        thing = (LISTED | MEMBERS)[name]
        assert thing.__doc__ == text
        if parameters is not None:
            shown = str(inspect.signature(thing))[1:-1].split(", ")
            assert [each for each in shown if each not in ("self", "/", "")] == [
                each for each in parameters if each not in ("$self", "/")
            ]


def finding_kinds():
    """The first string of each call that reports a finding."""
    cpp = sources(
        *(f"{folder}/**/*.{end}" for folder in ("core", "ascendc") for end in ("h", "cpp")),
    )
    calls = r"(?:\b(?:finding|report|warn_once|add)\(|findings_?\.push_back\(\s*\{)"
    kinds = re.findall(calls + r'\s*"([a-z][a-z-]+)",', cpp)
    kinds += re.findall(r'\{\s*"([a-z-]+)",[^;]*ErrorKind::', cpp)
    kinds += re.findall(r'kind = "([a-z-]+)"', sources("core/values/*.h", "core/values/*.cpp"))
    kinds += re.findall(r'"([a-z-]+)"', re.search(r"kind_of\(Fault fault\) \{[^}]*", cpp)[0])
    calls = r"(?:Finding\(|\.note\(|findings\.append\(\(|finding = \(|\*\(\()"
    return {*kinds, *re.findall(calls + r'\s*"([a-z-]+)",', sources("python/tilecast/**/*.py"))}


def test_the_findings_page_has_exactly_the_kinds_in_the_code():
    tables = re.findall(r"^\| Kind \| Meaning \| Fix \|.*\n(?:\|.*\n)+", page("rules"), re.M)
    rows = [row for table in tables for row in rows_of(table)]
    assert {row[0].strip("`") for row in rows} == finding_kinds()
    assert all(len(row) >= 3 and all(row) for row in rows)


def test_the_findings_page_has_every_error():
    errors = {name for name in vars(_errors) if name.endswith("Error")} - {"Error"}
    rows = rows_of(page("rules").split("\n## Errors")[1])
    assert {row[0].strip("`") for row in rows} == errors


NAME_ROWS = rows_of(page("from-ascend-c"))


def test_the_script_s_names_in_the_table_exist():
    t = Tensor("UB")
    scope = {name: getattr(tilecast, name) for name in tilecast.__all__}
    scope |= {"ops": ops, "t": t, "dst": t, "queue": Queue("UB", 1), "chip": Chip("910B1")}
    for span in (span for _, ours in NAME_ROWS for span in spans_of(ours)):
        match ast.parse(span, mode="eval").body:
            case ast.Constant(name):
                assert name in (t.mem_type, "GM", "L1", "L0A", "L0B", "L0C", "BT", "FB") or (
                    Tensor("GM", name).dtype == name
                )
            case ast.Call(function, arguments, keywords):
                signature = inspect.signature(eval(ast.unparse(function), scope))
                signature.bind(*arguments, **{each.arg: None for each in keywords})
            case ast.Subscript(name) | name:
                eval(ast.unparse(name), scope)


def test_the_table_has_every_instruction():
    ours = {word for _, cell in NAME_ROWS for word in re.findall(r"`(\w+)", cell)}
    assert set(_core.instructions) - ours == set()


def test_the_ascend_c_names_in_the_table_are_in_the_headers():
    words = set(re.findall(r"\w+", sources("ascendc/include/**/*.h")))
    rows = rows_of(page("from-ascend-c").split("## Registers on the 950")[0])
    names = {name for theirs, _ in rows for span in spans_of(theirs) for name in span.split("::")}
    assert names
    assert names - words == {"MTE2_V"}  # a macro makes the names of events


def test_the_table_pairs_vector_calls_as_the_headers_do():
    header = sources("ascendc/include/tilecast/vector/arithmetic.h")
    recorded = dict(re.findall(r'^TILECAST_\w+\((\w+),.* "(\w+)"\)', header, re.MULTILINE))
    rows = rows_of(page("from-ascend-c").split("## Vector")[1].split("\n## ")[0])
    pairs = [pair for row in rows for pair in zip(*map(spans_of, row), strict=False)]
    checked = [(theirs, ours) for theirs, ours in pairs if theirs in recorded]
    assert len(checked) > 25
    assert checked == [(theirs, recorded[theirs]) for theirs, _ in checked]
