import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterturn.actors.inference.serving.sampling import Sampler
from afterturn.actors.inference.serving.text import TextStream, Until
from afterturn.schemas.messages.serving import Sampling


class Bytes:
    def decode(self, tokens, **_):
        return bytes(tokens).decode(errors="replace")


@given(st.text("abé😀 ", max_size=20), st.text("abé😀 ", min_size=1, max_size=3))
def test_the_pieces_add_up_to_the_text_before_the_stop(text, stop):
    stream, until = TextStream(Bytes()), Until([stop])
    pieces = [until.add(stream.add(token)) for token in text.encode()]
    assert "".join(pieces) + until.add(stream.flush()) + until.flush() == text.partition(stop)[0]
    assert until.found == (stop in text)


@pytest.mark.parametrize(
    ("settings", "shares"),
    [
        ({"temperature": 0}, [0, 1, 0]),
        ({"temperature": 1}, [0.3, 0.6, 0.1]),
        ({"temperature": 0.5}, [9 / 46, 36 / 46, 1 / 46]),
        ({"temperature": 1, "top_p": 0.8}, [1 / 3, 2 / 3, 0]),
        ({"temperature": 1, "top_k": 2}, [1 / 3, 2 / 3, 0]),
        ({"temperature": 1, "min_p": 0.4}, [1 / 3, 2 / 3, 0]),
        ({"temperature": 1, "min_p": 1}, [0, 1, 0]),
        ({"temperature": 0, "logit_bias": {2: 5}}, [0, 0, 1]),
    ],
)
def test_tokens_are_drawn_in_the_right_shares(settings, shares):
    sampler, logits = Sampler(Sampling(seed=1, **settings)), np.log([0.3, 0.6, 0.1], dtype=np.float32)
    drawn = np.bincount([sampler.choose(logits) for _ in range(3000)], minlength=3)
    np.testing.assert_allclose(drawn / 3000, shares, atol=0.03)
