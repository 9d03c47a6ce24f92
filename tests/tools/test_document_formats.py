import pytest
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from textreact.tools.documents import read_documents
from textreact.tools.pages import Page


def write_pdf(path, texts, password=None):
    writer = PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(key): NameObject(value) for key, value in font.items()})
    for text in texts:
        page = writer.add_blank_page(200, 200)
        fonts = DictionaryObject({NameObject("/F"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        stream = StreamObject()
        stream.set_data(f"BT /F 12 Tf 10 100 Td ({text}) Tj ET".encode())
        page.replace_contents(stream)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(path)
    return path


@pytest.mark.parametrize("password", [None, ""])
def test_a_pdf_gives_one_page_for_each_of_its_pages(tmp_path, password):
    pages = read_documents(write_pdf(tmp_path / "a.PDF", ["Otters swim.", "Foxes run."], password))
    assert pages == [Page("a.PDF, page 1", "Otters swim."), Page("a.PDF, page 2", "Foxes run.")]


@pytest.mark.parametrize(
    ("text", "password", "cause"), [("", None, "no text layer"), ("x", "secret", "decrypted")]
)
def test_a_pdf_without_readable_text_names_the_cause(tmp_path, text, password, cause):
    with pytest.raises(ValueError, match=cause):
        read_documents(write_pdf(tmp_path / "a.pdf", [text], password))


def test_html_gives_its_visible_text_in_its_declared_encoding(tmp_path):
    source = (
        '<meta charset="windows-1252"><title>Café</title><style>p {}</style><script>x()</script>'
        "<!-- note --><p>un<b>believ</b>able &amp; true<br>next<table><tr><td>a<td>b</table>end"
    )
    (tmp_path / "a.html").write_bytes(source.encode("cp1252"))
    [page] = read_documents(tmp_path)
    assert page.text.splitlines() == ["Café", "unbelievable & true", "next", "a", "b", "end"]


@pytest.mark.parametrize(
    "content",
    [
        'item,price\nbolt,"1,50"\n"nut",\n',
        "\ufeffitem;price\r\nbolt;1,50\r\nnut;\r\n;\r\n",
        "item\tprice\nbolt\t1,50\n\nnut\n",
        'Price list,\n\nitem, price\nbolt, "1,50"\nnut,',
    ],
)
def test_a_table_row_is_labelled_with_its_column_names(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content.encode())
    texts = [page.text for page in read_documents(tmp_path)]
    assert texts[-2:] == ["item: bolt; price: 1,50", "item: nut"]


def test_a_table_with_one_column_or_extra_values_loses_nothing(tmp_path):
    (tmp_path / "a.csv").write_text("name\nAnn\n")
    (tmp_path / "b.csv").write_text("x,y\n1,2,3\n")
    (tmp_path / "c.csv").write_text(",count\n0,5\n")
    assert read_documents(tmp_path) == [
        Page("a.csv, row 2", "name: Ann"),
        Page("b.csv, row 2", "x: 1; y: 2; 3"),
        Page("c.csv, row 2", "0; count: 5"),
    ]
