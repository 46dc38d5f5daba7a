import gzip

import pytest

from cskspec.errors import SpecError
from cskspec.knowledge import Triple, streams
from cskspec.knowledge.triples import read_triples

MILK = Triple("oat milk", "AtLocation", "fridge")


def assertion(start, end, weight=1.0):
    return f'/a/[x]\t/r/AtLocation\t{start}\t{end}\t{{"dataset": "/d/x", "weight": {weight}}}\n'


def read(folder, content, name="triples.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return list(read_triples(folder / name))


def test_assertions_are_read_where_both_ends_are_english(tmp_path):
    lines = [
        assertion("/c/fr/lait", "/c/en/fridge"),
        assertion("/c/en/oat_milk/n/wn/food", "/c/en/fridge", 2.5),
        assertion("/c/en/milk", "/c/enm/coufre"),
        assertion("/c/en/milk", "/c/en/oven", -1),
    ]
    assert read(tmp_path, gzip.compress("".join(lines).encode()), "a.csv.gz") == [MILK._replace(weight=2.5)]


@pytest.mark.parametrize(
    "content",
    [
        "oat milk\tAtLocation\tfridge\n",
        "AtLocation\toat milk\tfridge\t1.0\n",
        "/c/en/oat_milk,/r/AtLocation,/c/en/fridge",
        "relation\thead\ttail\tweight\tsource\nAtLocation\toat milk\tfridge\t\tmine\n",
        '\ufeffMy facts\r\n\r\nObject;Subject;Relation\r\n;;\r\n"fridge"; Oat Milk;AtLocation\r\n',
        "```tsv\noat milk\tAtLocation\tfridge\n```\n",
        "head,relation,tail\noat milk,AtLocation,fridge\nhead,relation,tail\n",
        "oat milk\tAtLocation\tfridge\nPersonX naps\txWant\tnone\nPersonX naps\txWant\t\n",
    ],
)
def test_tables_are_read_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content) == [MILK]


@pytest.mark.parametrize(
    ("content", "name", "code", "line"),
    [
        ("a\tIsA\tb\n\nc\tIsA\n", "t.tsv", "bad-row", 3),
        ("head;relation;tail;weight\na;IsA;b;1,5\n", "t.csv", "bad-value", 2),
        ("a\tIsA\tb\t2\nc\tIsA\td\tn/a\ne\tIsA\tf\t3\n", "t.tsv", "bad-value", 2),
        ("a,IsA,b\n".encode("utf-16-le"), "t.csv", "not-utf8", 1),
        ("relation,tail,weight\nIsA,b,1\n", "t.csv", "missing-column", 1),
        ('a,IsA,b\nc,IsA,"d\n', "t.csv", "syntax", 2),
        ("a,IsA,b\nc,IsA,caf\xe9\n".encode("latin-1"), "t.csv", "not-utf8", 2),
        ('{"head": "a", "relation": "IsA", "tail": "b"}\n', "t.jsonl", "unknown-format", 1),
        (gzip.compress(b"a,IsA,b\n" * 99, mtime=0)[:-9], "t.csv.gz", "unreadable-file", 1),
        (assertion("/c/en/a", "/c/en/b") + "/a/x\t/r/IsA\t/c/en/a\t/c/en/b", "t.csv", "bad-row", 2),
    ],
)
def test_a_fault_is_placed_at_its_line(tmp_path, content, name, code, line):
    with pytest.raises(SpecError) as caught:
        read(tmp_path, content, name)
    assert [(each.code, each.location.line) for each in caught.value.diagnostics] == [(code, line)]


def test_a_blank_weight_hides_no_other_and_accents_are_joined(tmp_path):
    triples = read(tmp_path, "cafe\u0301\tIsA\tb\t2\nc\tIsA\td\t\n")
    assert triples == [Triple("café", "IsA", "b", 2), Triple("c", "IsA", "d")]


def test_lines_are_whole_across_blocks_and_an_endless_one_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "MAX_LINE_BYTES", 40)
    for end in ("\n", "\r\n", "\r"):
        assert read(tmp_path, f"oat milk,AtLocation,fridge{end}" * 100) == [MILK] * 100
    with pytest.raises(SpecError, match=":101:1: too-large"):
        read(tmp_path, "oat milk,AtLocation,fridge\n" * 100 + "x" * 200)
