import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.tools import ToolException

from textreact.tools.documents import PASSAGE_CHARS, DocumentIndex, documents_tool
from textreact.tools.pages import Page

PAGES = [
    Page("Ferries", "The ferry to Tromsø leaves at nine. Bicycles travel free."),
    Page("Café", "The café serves waffles. It is near the ferry."),
    Page("Rules", "No smoking. " * 300 + "Dogs must be on a lead."),
    Page("東京", "東京は日本の首都です。"),
]


@pytest.fixture(scope="module")
def index():
    return DocumentIndex(PAGES)


@pytest.mark.parametrize(
    ("query", "titles"),
    [
        ("When does the ferry leave?", ["Ferries", "Café"]),
        ("cafe", ["Café"]),
        ("bicycle", ["Ferries"]),
        ("日本の首都", ["東京"]),
        ('waffles" OR NEAR( * title: \0 \ud800', ["Café"]),
        ("what is the zebra", []),
        ("?!", []),
    ],
)
def test_titles_by_query(index, query, titles):
    assert index.titles(query) == titles


def test_a_long_document_yields_the_passage_that_matches(index):
    [hit] = index.search("dog")
    assert hit.text.endswith("Dogs must be on a lead.")
    assert len(hit.text) <= PASSAGE_CHARS
    assert index.page(" rules ") == PAGES[2]
    assert index.page("Dogs") is None


def test_an_exact_title_takes_precedence_over_another_case():
    index = DocumentIndex([Page("Red meat", "food"), Page("Red Meat", "comic")])
    assert index.page("Red Meat").text == "comic"


def test_threads_share_an_index(index):
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(index.titles, ["waffles", "dogs"] * 100))
    assert found == [["Café"], ["Rules"]] * 100


def test_the_tool_returns_passages_or_an_error(index):
    search = documents_tool(index)
    assert search.invoke({"query": "waffles"}) == f"Café: {PAGES[1].text}"
    with pytest.raises(ToolException, match="other keywords"):
        search.invoke({"query": "zebra"})


def test_a_directory_is_read_without_its_hidden_and_binary_files(tmp_path):
    for name in ("a/b.MD", "c.txt", ".git/d.txt", ".e.txt", "f.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("otter")
    (tmp_path / "g.jsonl").write_text('{"id": 0, "contents": "otter"}\n{"text": "otter"}')
    titles = DocumentIndex.from_path(tmp_path).titles("otter", 10)
    assert set(titles) == {"a/b.MD", "c.txt", "0", "g.jsonl, line 2"}


def test_json_lines_as_people_save_them(tmp_path):
    path = tmp_path / "pages.jsonl"
    path.write_bytes('\ufeff{"Title": "R&amp;D &copy", " Text": "a\u2028b"}\r\n\r\n'.encode())
    assert DocumentIndex.from_path(path).page("r&d &copy") == Page("R&D &copy", "a\u2028b")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", b'{"text": "x"}\n{"text"', "a.jsonl: line 2 is not JSON"),
        ("a.jsonl", b'{"title": "x"}', "line 1 has no text"),
        ("a.jsonl", b"[1]", "line 1 has no text"),
        ("a.txt", b"caf\xe9", "not UTF-8"),
        ("a.pdf", b"%PDF", "a.pdf: unreadable PDF"),
        ("a.docx", b"PK", "a.docx: the file type is not one of .txt"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        DocumentIndex.from_path(tmp_path)


def test_hotpotqa_pages_are_found_by_title_and_by_question(shared):
    index = DocumentIndex.from_path(shared / "data/hotpotqa/corpus.jsonl")
    with (shared / "data/hotpotqa/questions.jsonl").open(encoding="utf-8") as lines:
        questions = [json.loads(line) for line in lines]
    assert all(index.page(title.upper().lower()) for q in questions for title in q["gold_titles"])
    found = [
        index.page(title).title in index.titles(question["question"])
        for question in questions[:100]
        for title in question["gold_titles"]
    ]
    assert sum(found) / len(found) > 0.7


SENTENCES = {
    "thai": "กรุงเทพมหานครเป็นเมืองหลวงของประเทศไทย",
    "thai weather": "วันนี้อากาศร้อนมากที่เมืองเชียงใหม่",
    "korean": "서울은 대한민국의 수도입니다. 집에 갑니다.",
    "turkish": "İstanbul ve Isparta güzel.",
    "lao": "ວຽງຈັນເປັນນະຄອນຫຼວງຂອງລາວ",
    "khmer": "ភ្នំពេញជារាជធានីនៃកម្ពុជា",
    "japanese": "新しいiPhoneでコーヒーを注文した。猫が好きです。",
    "hindi": "दिल्ली भारत की राजधानी है",
    "hindi lentils": "दाल",
    "greek": "Η Αθήνα είναι πρωτεύουσα",
    "arabic": "كَتَبَ الولد",
    "german": "Die Straße ist lang",
}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("เมืองหลวง", "thai"),
        ("อากาศ", "thai weather"),
        ("서울", "korean"),
        ("집을", "korean"),
        ("İstanbul", "turkish"),
        ("istanbul", "turkish"),
        ("ısparta", "turkish"),
        ("ນະຄອນຫຼວງ", "lao"),
        ("រាជធានី", "khmer"),
        ("ｺｰﾋｰ", "japanese"),
        ("iphone", "japanese"),
        ("猫", "japanese"),
        ("दिल्ली", "hindi"),
        ("दाल", "hindi lentils"),
        ("ΑΘΗΝΑ", "greek"),
        ("كتب", "arabic"),
        ("STRASSE", "german"),
    ],
)
def test_a_word_is_found_in_any_script(query, expected):
    index = DocumentIndex(Page(title, text) for title, text in SENTENCES.items())
    assert index.titles(query)[0] == expected


def test_skipped_files_are_named_with_the_reason(tmp_path, caplog):
    files = {"a.txt": b"otter", "b.png": b"x", "c.docx": b"x", "d.csv": b"caf\xe9", "e.md": b""}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert DocumentIndex.from_path(tmp_path).titles("otter") == ["a.txt"]
    for expected in ("b.png, c.docx: the file type", "d.csv: not UTF-8", "e.md: no text"):
        assert expected in caplog.text
