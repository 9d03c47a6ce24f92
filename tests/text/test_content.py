import json

import pytest
from langchain_core.messages.content import create_image_block, create_text_block

from textreact.text.content import format_content

DATA = "QUJD" * 1000
IMAGE = "[image not shown: image/png]"


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        (create_image_block(base64=DATA, mime_type="image/png"), IMAGE),
        ({"type": "image", "data": DATA, "mimeType": "image/png"}, IMAGE),
        ({"type": "image_url", "image_url": {"url": f"data:image/png;base64,{DATA}"}}, IMAGE),
        ({"type": "image_url", "image_url": f"data:image/png;base64,{DATA}"}, IMAGE),
        (
            {
                "type": "image",
                "source": {"type": "base64", "media_type": "image/png", "data": DATA},
            },
            IMAGE,
        ),
        ({"type": "image", "url": "http://host/a.png"}, "[image not shown: http://host/a.png]"),
        (
            {"type": "input_audio", "input_audio": {"data": DATA, "format": "wav"}},
            "[audio not shown: wav]",
        ),
        ({"type": "file", "base64": DATA}, "[file not shown]"),
    ],
)
def test_media_becomes_a_placeholder_and_the_text_around_it_is_kept(block, expected):
    content = [block, create_text_block("between"), block]
    assert format_content(content) == f"{expected}\nbetween\n{expected}"


@pytest.mark.parametrize(
    "content",
    [
        [],
        ["a", "b"],
        [{"type": "text", "from": "Ann", "text": "hello"}],
        [{"type": "text", "id": 7, "text": "hello"}],
        [{"type": "text", "text": {"content": "hello"}}],
        [{"type": "file", "url": "/a.txt", "size": 3}],
        [{"type": "document", "data": "Dear Ann"}],
        [{"type": ["image"]}],
    ],
)
def test_data_that_resembles_blocks_stays_whole(content):
    assert json.loads(format_content(content)) == content


def test_empty_text_stays_empty():
    assert format_content("") == format_content([create_text_block("")]) == ""
