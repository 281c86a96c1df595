"""The expected values are the worked examples of Riley and colleagues."""

from caretune.models.tasks.sample_size import for_a_number, for_a_time_to_an_event, for_two_classes


def test_two_classes():
    assert list(for_two_classes(24, 0.174, r2=0.288).values()) == [623, 662, 221]


def test_a_time_to_an_event():
    assert list(for_a_time_to_an_event(25, 0.065 * 2.07, r2=0.051).values()) == [4286, 866]


def test_a_number():
    assert list(for_a_number(25, r2=0.2).values()) == [918, 401, 259]
