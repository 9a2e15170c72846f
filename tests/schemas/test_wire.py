import contextlib

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from afterturn.schemas import wire
from afterturn.schemas.lessons import Draft
from afterturn.schemas.messages.storage import RecordLessons
from afterturn.schemas.messages.training import Gradients, Stepped

numeric = st.one_of(arrays.boolean_dtypes(), arrays.integer_dtypes(), arrays.floating_dtypes())
any_array = arrays.arrays(numeric, arrays.array_shapes(min_dims=0, max_dims=3, min_side=0))


def carrying(values):
    return Gradients(attempt=1, revision=2, values=values, update=None, progress=Stepped())


def sent(message, ticket=None):
    return [bytes(frame) for frame in wire.encode(message, ticket)]


@given(
    any_array,
    st.sampled_from([np.asarray, np.transpose, np.flip, lambda each: each[..., ::2] if each.ndim else each]),
)
def test_arrays_of_any_type_shape_and_stride_arrive_whole(array, view):
    array = np.asarray(view(array))
    received = wire.decode(sent(carrying(array)))[0].values
    assert (received.dtype, received.shape, received.tobytes()) == (array.dtype, array.shape, array.tobytes())


@given(st.text(), st.text(), st.integers(0, 2**63 - 1))
def test_text_and_tickets_arrive_whole(question, answer, number):
    message = RecordLessons(adapter="a", drafts=[Draft(form="question", question=question, answer=answer)])
    ticket = wire.Ticket(number, "launcher", 1.5)
    assert wire.decode(sent(message, ticket)) == (message, ticket)


def test_an_array_is_not_copied_on_either_side():
    array = np.ones(1000, np.float32)
    assert np.shares_memory(wire.decode(wire.encode(carrying(array)))[0].values, array)


def test_objects_are_neither_sent_nor_received():
    with pytest.raises(TypeError):
        wire.encode(carrying(np.array([print], object)))
    body = carrying(np.zeros(1)).model_dump() | {"values": msgpack.ExtType(1, msgpack.packb([1, "|O", [1]]))}
    with pytest.raises(wire.MalformedMessage):
        wire.decode([msgpack.packb(["Gradients", None, body]), bytes(8)])


@given(st.lists(st.binary(max_size=40), max_size=3))
def test_noise_is_malformed(frames):
    with pytest.raises(wire.MalformedMessage):
        wire.decode(frames)


@given(st.data())
def test_a_damaged_header_gives_a_message_or_one_kind_of_error(data):
    header, *rest = sent(carrying(np.ones((2, 3), np.float32)), wire.Ticket(1, "launcher", 1.0))
    at = data.draw(st.integers(0, len(header) - 1))
    with contextlib.suppress(wire.MalformedMessage):
        message, _ = wire.decode([header[:at] + data.draw(st.binary(max_size=2)) + header[at + 1 :], *rest])
        assert isinstance(message, wire.Message)
