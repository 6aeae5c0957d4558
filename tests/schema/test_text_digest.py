from judgekit.schema.text_digest import other_texts, text_digest

ITEM = {"input": "Où?", "output": "Here.\nOr there.", "my steps": "One"}


def test_a_changed_field_is_named():
    assert other_texts(text_digest(ITEM), ITEM | {"my steps": "Two"}) == ["my steps"]
    assert other_texts(text_digest(ITEM), ITEM | {"output": ""}) == ["output"]
    assert other_texts(text_digest(ITEM | {"output": ""}), ITEM) == ["output"]


def test_spacing_composition_and_other_columns_make_no_other_text():
    saved = {"input": "Ou\u0300?", "output": "Here.\r\nOr there. ", "reference": "Added"}
    assert other_texts(text_digest(ITEM), saved) == []
