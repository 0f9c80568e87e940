"""Which of a member's words could pass for a message with several proposals."""

import pytest

from talkbridge.language import Message
from talkbridge.language.catalogue import FILES, catalogue
from talkbridge.talk.styles import lookalikes


@pytest.mark.parametrize("language", FILES)
def test_a_batchs_instruction_is_a_copy_unless_it_is_only_a_colleagues_hint(language):
    whole = catalogue(language).render(Message("batch_post.approve_by_number", command="go 8-10"))
    lead = whole.partition("`")[0]
    assert lookalikes.copied(whole) == 8
    assert lookalikes.copied(whole.replace("`", "")) == 8
    assert lookalikes.copied(f"{lead}`go 8-10`") == 8
    assert lookalikes.copied(f"{lead}go 8") is None
