"""Labels are matched by class name wherever datasets are joined."""

import feedline as fl
import pytest
from feedline import ops


@pytest.fixture
def folder(tmp_path):
    """Makes an image_folder whose files hold the name of their class."""

    def make(*names, **options):
        root = tmp_path / "-".join(names)
        for name in names:
            (root / name).mkdir(parents=True, exist_ok=True)
            for i in range(3):
                (root / name / f"{i}.png").write_text(name)
        return fl.image_folder(root, **options)

    return make


def named(data, column="label"):
    return [(row["image"].decode(), data.classes[row[column]]) for row in fl.Loader(data)]


def mix_all(*inputs):
    return fl.mix(*inputs, stop="all")


@pytest.mark.parametrize("join", [fl.concat, mix_all])
def test_joined_folders_give_each_class_one_label(folder, join):
    data = join(folder("green", "red"), join(folder("blue", "green"), folder("amber")))
    assert data.classes == ["amber", "blue", "green", "red"]
    rows = named(data)
    assert len(rows) == 15
    assert all(content == name for content, name in rows)


def test_a_given_order_of_classes_is_kept(folder):
    data = fl.concat(folder("a", "c", classes=["c", "a"]), folder("a", "b"))
    assert data.classes == ["c", "a", "b"]
    assert all(content == name for content, name in named(data))


def test_labels_are_followed_through_rename_and_batch(folder):
    parts = [folder(*names).rename({"label": "y"}).batch(2) for names in ("bc", "ab")]
    labels = [label for batch in fl.Loader(fl.concat(*parts)) for label in batch["y"]]
    assert labels == [1] * 3 + [2] * 3 + [0] * 3 + [1] * 3


def test_a_stand_in_has_the_joined_label(folder):
    def refuse_a(row):
        if row["image"] == b"a":
            raise ValueError("bad")
        return row

    data = fl.concat(folder("a"), folder("b", "c")).map(refuse_a, on_error="replace")
    assert all(content == name for content, name in named(data))


@pytest.mark.parametrize("step", [ops.one_hot(2), lambda row: row])
def test_labels_that_a_step_may_have_used_are_not_renumbered(folder, step):
    with pytest.raises(fl.Error, match="input 1 cannot be matched.*same list of classes"):
        fl.concat(folder("b", "c"), folder("a", "b").map(step))
    assert fl.concat(folder("a", "b"), folder("a", "b").map(step)).classes == ["a", "b"]


def test_images_with_no_class_do_not_take_the_first_label(folder, tmp_path):
    (tmp_path / "flat").mkdir()
    (tmp_path / "flat/1.png").write_text("none")
    inputs = [folder("a"), fl.image_folder(tmp_path / "flat")]
    with pytest.raises(fl.Error, match="input 1 has no classes.*select"):
        fl.concat(*inputs)
    assert len(fl.concat(*(data.select("image") for data in inputs))) == 4
