"""TF messages as columns, against the reader of single ones."""

import numpy as np
import pytest
from support import messages
from support.messages import row

from cell_scene.messages.cdr import Malformed
from cell_scene.messages.tf import TfLayout
from cell_scene.messages.tf_columns import decode_columns, edge_keys


def random_transforms(rng):
    def name():
        return "".join(rng.choice(list("abß_"), rng.integers(1, 20)))

    return [(int(rng.integers(2**60)), f"p{name()}", name(), row(*rng.normal(size=4))) for _ in range(rng.integers(6))]


def test_the_columns_hold_every_transform_and_a_key_for_each_pair_of_names():
    rng = np.random.default_rng(0)
    sent = [random_transforms(rng) for _ in range(200)]
    columns = decode_columns([messages.tf(*each) for each in sent])
    transforms = [transform for each in sent for transform in each]
    assert columns.is_plain.all()
    assert columns.messages.tolist() == [number for number, each in enumerate(sent) for _ in each]
    assert columns.stamps_ns.tolist() == [each[0] for each in transforms]
    assert columns.rows.tolist() == [list(each[3]) for each in transforms]
    assert columns.keys.tolist() == edge_keys([each[1:3] for each in transforms]).tolist()
    assert len(set(columns.keys.tolist())) == len({each[1:3] for each in transforms})
    assert [columns.alone(number) for number in range(len(transforms))] == list(map(messages.tf, transforms))


@pytest.mark.filterwarnings("error")
def test_a_spoilt_message_is_not_plain_or_reads_as_it_does_singly():
    rng = np.random.default_rng(1)
    raws = [b"", messages.tf((1, "a", "b", row()), encoding="big"), messages.tf((1, "a", "b" * 300, row()))]
    for _ in range(1500):
        raw = bytearray(messages.tf(*random_transforms(rng)))
        raw[rng.integers(len(raw))] = rng.integers(256)
        raws.append(bytes(raw[: rng.integers(len(raw))] if rng.random() < 0.3 else raw))
    columns = decode_columns(raws)
    assert not columns.is_plain[:3].any()
    assert 0.2 < columns.is_plain.mean() < 0.8
    for number in np.flatnonzero(columns.is_plain).tolist():
        try:
            layout = TfLayout(raws[number], ros1=False)
        except Malformed as error:  # A name that is no text is the name of no known edge.
            assert "string" in str(error)  # noqa: PT017
            continue
        slots = sorted([*layout.slots, *layout.unnamed], key=lambda slot: slot.row_at)
        rows = np.reshape([layout.row(raws[number], slot) for slot in slots], (-1, 7))
        np.testing.assert_array_equal(columns.rows[columns.messages == number], rows)
