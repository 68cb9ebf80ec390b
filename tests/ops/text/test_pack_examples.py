"""pack_examples on real chats, with a real model, and with columns beside the ids."""

import json

import pytest

fl = pytest.importorskip("feedline")
np = pytest.importorskip("numpy")

from helpers import rows, write  # noqa: E402

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def examples_in(row, pad):
    starts = np.flatnonzero(row["position_ids"] == 0)[1:]
    return [ids.tolist() for ids in np.split(row["input_ids"], starts) if ids[0] != pad]


def test_it_fills_rows_with_whole_chats(shared_data):
    with open(shared_data / "text" / "gsm8k" / "test.jsonl") as lines:
        turns = "user\n{question}\nassistant\n{answer}\n"
        chats = [{"text": turns.format(**json.loads(line))} for line in lines]
    tokenize = fl.ops.tokenize(shared_data / "tokenizers" / "gpt2" / "tokenizer.json")
    data = fl.sequence(chats).map(tokenize)
    wanted = [row["input_ids"].tolist() for row in rows(data)]
    packed = rows(data.pack_examples(2048, pad=50256))
    assert sorted(ids for row in packed for ids in examples_in(row, 50256)) == sorted(wanted)
    assert sum(map(len, wanted)) / (2048 * len(packed)) >= 0.98


def test_a_model_has_the_same_loss_as_on_the_examples_one_by_one(torch):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.LlamaConfig(
        vocab_size=50, num_hidden_layers=1, initializer_range=1.0, **sizes
    )
    model = transformers.LlamaForCausalLM(config).eval()
    random = np.random.default_rng(0)
    examples = []
    for length in random.integers(2, 30, 20):
        ids = random.integers(0, 50, length)
        labels = np.where(random.random(length) < 0.3, -100, ids)
        examples.append({"input_ids": ids, "labels": labels, "attention_mask": np.ones_like(ids)})

    def summed_loss(batches):
        with torch.no_grad():
            batches = rows(batches, tensors="torch")
            return sum(
                model(**one, use_cache=False, num_items_in_batch=1).loss for one in batches
            ).item()

    data = fl.sequence(examples)
    assert summed_loss(data.pack_examples(64).batch(2)) == pytest.approx(
        summed_loss(data.batch(1)), rel=1e-5
    )


def example(*ids, **more):
    return {"input_ids": np.array(ids, np.int32), **{k: np.array(v) for k, v in more.items()}}


def test_columns_that_run_along_the_ids_are_packed_with_them():
    first = example(1, 2, weight=[0.5, 1.5], spans=[[0, 1], [1, 4]], loss_mask=[1, 1], score=3)
    second = example(3, weight=[2.5], spans=[[7, 8]], loss_mask=[1], score=4, tags=[1, 2, 3])
    pad = {"input_ids": 9, "spans": -1}
    (row,) = rows(fl.sequence([first, second]).pack_examples(4, pad=pad))
    assert row["input_ids"].dtype == np.int32
    assert {name: value.tolist() for name, value in row.items()} == {
        "input_ids": [1, 2, 3, 9],
        "position_ids": [0, 1, 0, 0],
        "labels": [-100, 2, -100, -100],
        "weight": [0.5, 1.5, 2.5, 0],
        "spans": [[0, 1], [1, 4], [7, 8], [-1, -1]],
        "loss_mask": [1, 1, 1, 0],
    }


@pytest.mark.parametrize(
    ("second", "options", "words"),
    [
        (example(3, 4, loss_mask=[1]), {}, r"row 1 .*'loss_mask' is int64\[1\] here"),
        (example(3, loss_mask=[0.5]), {}, "give it one type"),
        (example(3, 4, loss_mask=[1, 1], labels=[3]), {}, "give each id a label"),
        (example(3, 0, loss_mask=[1, 0], attention_mask=[1, 0]), {}, "padded already"),
        (example(3, loss_mask=[1]), {"pad": {"lost_mask": 0}}, "no column 'lost_mask'"),
    ],
)
def test_columns_that_do_not_fit_are_refused(second, options, words):
    data = fl.sequence([example(1, loss_mask=[1]), second]).pack_examples(4, **options)
    with pytest.raises(fl.Error, match=words):
        rows(data)


def test_a_cut_must_leave_a_label():
    data = fl.sequence([example(1, 2, 3, 4, labels=[1, -100, 3, 4])])
    (row,) = rows(data.pack_examples(3, overflow="truncate"))
    assert row["labels"].tolist() == [-100, -100, 3]
    with pytest.raises(fl.Error, match="row 0 .*cutting it to 2 tokens leaves none of its labels"):
        rows(data.pack_examples(2, overflow="truncate"))


def test_a_change_among_the_waiting_examples_is_seen():
    lines = [json.dumps({"input_ids": [n] * 3}) + "\n" for n in range(100, 200)]
    write("ids.jsonl", "".join(lines))
    with fl.Loader(fl.jsonl("ids.jsonl").pack_examples(6, buffer=20)) as loader:
        next(iter(loader))
        state = loader.state_dict()
    write("ids.jsonl", "".join(lines).replace("110", "999"))
    with fl.Loader(fl.jsonl("ids.jsonl").pack_examples(6, buffer=20)) as loader:
        loader.load_state_dict(state)
        with pytest.raises(fl.Error, match="a file has changed"):
            list(loader)
