import pytest
from mlx_lm.tokenizer_utils import load

from afterturn.actors.inference.model.template import Template
from afterturn.schemas.lessons import Turn
from tests.tiny import CHAT_TEMPLATE, SPECIAL_TOKENS

ASKED = [Turn(role="system", content="Be brief"), Turn(role="user", content="Why?")]
THINKING = CHAT_TEMPLATE + (
    "{% if add_generation_prompt %}<think>{% if enable_thinking is false %}</think>{% endif %}{% endif %}"
)
NO_SYSTEM_ROLE = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}" + CHAT_TEMPLATE


@pytest.mark.parametrize(
    ("source", "ending"), [(THINKING, "</think>"), (NO_SYSTEM_ROLE, "assistant\n"), (None, "Assistant:\n")]
)
def test_any_template_leaves_an_answer_to_train_and_an_end_token(tiny_model, source, ending):
    template = Template(load(tiny_model(), {"chat_template": source}))
    prompt = template.tokenizer.decode(template.prompt(ASKED))
    assert "Be brief" in prompt
    assert prompt.endswith(ending)
    *words, end = template.answer("Because")
    assert (template.tokenizer.decode(words), SPECIAL_TOKENS[end]) == ("Because", "<|im_end|>")
    assert end in template.stop_tokens
