import pytest

from d2cnn_core.errors import InputError
from tests.data.layouts import Drawn
from tests.helpers import read, votes, write


def outcomes(path, **options):
    """The votes that each way of answering the product's questions leads to, and whether it asked."""
    try:
        return [votes(read(path, **options))], False
    except InputError as question:
        choices = [choice.options for choice in question.message.choices if not choice.options.keys() <= options.keys()]
        return [found for more in choices for found in outcomes(path, **options | more)[0]], True


@pytest.mark.parametrize("start", [0, 1000, 1800])
def test_a_file_with_decoys_is_read_right_or_asked_about(start):
    asked = in_vain = 0
    for seed in range(start, start + 100):
        drawn = Drawn(seed, clean=False)
        found, has_asked = outcomes(write(drawn.name, drawn.text))
        assert has_asked or found == [drawn.votes], (seed, drawn.text[:500])
        asked += has_asked
        in_vain += drawn.votes not in found
    assert asked <= 20 and in_vain <= 2


def test_a_clean_file_is_read_without_a_question():
    for seed in range(200):
        drawn = Drawn(seed, clean=True)
        assert votes(read(write(drawn.name, drawn.text))) == drawn.votes, (seed, drawn.text[:500])
