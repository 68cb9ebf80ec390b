"""The trainer and its executor."""

import gc
import threading
import weakref

import feedline as fl
import numpy as np
import pytest
from feedline import _options, layers, optimizers, schedules

pytestmark = pytest.mark.skipif(("model", "model") not in _options.ENTRIES, reason="no trainer")

X = np.random.default_rng(0).normal(size=(512, 4)).astype(np.float32)
Y = (X[:, 0] + X[:, 1] > 0).astype(np.int64)
DATA = fl.arrays({"x": X, "label": Y}, shuffle=True).batch(32)


def build(data=DATA, **options):
    return fl.Model(
        [layers.fully_connected(8, activation="relu", name="hidden"), layers.fully_connected(2)],
        optimizer=optimizers.adam(0.05, schedule=schedules.exponential(0.5)),
        train=data,
        input="x",
        **options,
    )


def compiled(*arguments, **options):
    model = build(*arguments, **options)
    model.compile()
    return model


def status_of(call):
    with pytest.raises(fl.Error) as caught:
        call()
    return caught.value.status


def test_it_learns_predicts_saves_and_loads(tmp_path):
    model = compiled(DATA.map(dict), valid=DATA, test=DATA)
    epochs = model.run(epochs=3)
    assert [(it.epoch, it.steps, it.train.rows) for it in epochs] == [
        (n, 16, 512) for n in (1, 2, 3)
    ]
    assert [it.learning_rate for it in epochs] == pytest.approx([0.05, 0.025, 0.0125])
    logits = model.predict(X)
    assert model.evaluate().accuracy == (logits.argmax(1) == Y).mean() > 0.95
    assert epochs[-1].valid.accuracy == model.evaluate(DATA, seed=3).accuracy
    assert "hidden" in model.summary() and model.stats()["rows"] == 3 * 512 and model.report()

    model.save(tmp_path / "weights.safetensors")
    other = compiled(seed=1)
    assert not np.array_equal(other.predict(X), logits)
    other.load(tmp_path / "weights.safetensors")
    np.testing.assert_array_equal(other.predict({"x": X, "note": ["a"] * 512}), logits)


def test_a_row_of_ids_is_not_taken_for_a_batch_of_single_ids():
    ids = np.array([[1, 2, 3], [3, 2, 0]])
    model = fl.Model(
        [layers.embedding(4, features=2), layers.global_avg_pool()],
        train=fl.arrays({"ids": ids, "label": Y[:2]}).batch(2),
        input="ids",
    )
    model.compile()
    with pytest.raises(fl.Error, match="must be the batch, also for one row"):
        model.predict(ids[0])
    assert model.predict(ids[:1]).shape == model.predict(ids[:1, :1]).shape == (1, 2)


def test_a_spec_gives_the_model_that_the_command_trains(tmp_path, command):
    fl.arrays({"x": X, "label": Y}).save(tmp_path / "rows.feed")
    spec = tmp_path / "job.yaml"
    spec.write_text(
        "train: [{records: rows.feed}, {batch: 32}]\n"
        "model: [{fully_connected: 2}]\noptimizer: {sgd: 0.1}\ninput: x\nepochs: 2\n"
    )
    model = fl.Model.from_spec(spec)
    model.compile()
    expected = [epoch["loss"] for epoch in command.json("train", spec)["epochs"]]
    assert [it.train.loss for it in model.run()] == pytest.approx(expected)


def test_parts_are_edited_until_compiled_and_belong_to_one_model():
    model = build()
    model.insert(layers.fully_connected(2, name="side"), "hidden")
    model.set(loss=["cross_entropy"] * 2, target=["label"] * 2)
    hidden = model.layer("hidden")
    hidden.set(units=5)
    assert (hidden.get("units"), hidden.get("bias"), model.get("patience")) == (5, True, None)
    assert repr(hidden).startswith("fully_connected(units=5, activation='relu', name='hidden'")
    assert status_of(lambda: fl.Model([hidden])) == status_of(model.run) == "FEED_ERR_STATE"
    with pytest.raises(TypeError, match="feedline.layers"):
        model.append(optimizers.sgd())
    model.compile()
    assert status_of(lambda: hidden.set(units=6)) == "FEED_ERR_STATE"
    assert list(model.predict(X)) == [layer.get("name") for layer in model.layers[-2:]]


def test_a_callback_may_evaluate_end_the_run_or_fail_it():
    model, seen = compiled(), []

    def watch(at):
        seen.append((at.kind, at.step))
        if at.kind == "epoch_end":
            assert model.evaluate(DATA).rows == 512 and at.valid is None
            raise StopIteration

    model.set_callback(watch, every=8)
    assert len(model.run(epochs=5)) == 1
    assert seen == [("step_end", 8), ("step_end", 16), ("epoch_end", 16)]
    model.set_callback(lambda at: 1 / 0)
    with pytest.raises(fl.Error) as caught:
        model.run()
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_training_in_the_background_is_busy_until_stopped(tmp_path):
    model, ended = compiled(DATA.repeat(10**9)), []
    model.start(done=ended.append)
    assert model.wait(0.03) is False
    assert status_of(lambda: model.save(tmp_path / "weights")) == "FEED_ERR_BUSY"
    model.stop()
    assert status_of(model.wait) == "FEED_ERR_CANCELLED"
    assert [error.status for error in ended] == ["FEED_ERR_CANCELLED"]


def test_a_run_keeps_its_model_alive_and_no_longer():
    model, ended, executor = compiled(DATA.map(dict)), [], fl.Executor()
    history, gone = model.history, weakref.ref(model)
    model.start(executor=executor, done=ended.append, epochs=2)
    del model
    executor.shutdown()
    gc.collect()
    assert (ended, len(history), gone()) == ([None], 2, None)


@pytest.mark.parametrize("ending", ["interrupt", "exit"])
def test_an_endless_run_ends_cleanly(program, ending):
    code = """
        import os, signal, sys, threading
        data = fl.range(64).map(lambda row: {"image": [0.5], "label": 0}).repeat(10**9).batch(8)
        model = fl.Model([fl.layers.fully_connected(2)], optimizer=fl.optimizers.sgd(), train=data)
        model.compile()
        running = threading.Event()
        model.set_callback(lambda at: running.set(), every=1)
        if sys.argv[1] == "exit":
            model.start()
            running.wait()
            sys.exit(print("exit"))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=lambda: running.wait() and os.kill(os.getpid(), 2)).start()
        try:
            model.run()
        except KeyboardInterrupt:
            print("interrupt" if model.summary() else "")
        """
    assert program(code, ending) == ending


@pytest.mark.parametrize("threaded", [True, False])
def test_an_executors_failure_sticks_until_it_is_cleared(threaded):
    ran, aborted = [], []
    with fl.Executor(threaded=threaded) as executor:
        executor.submit(lambda: ran.append(1))
        with pytest.raises(fl.Error) as caught:
            executor.submit(lambda: 1 / 0)
            executor.wait()
        assert isinstance(caught.value.__cause__, ZeroDivisionError)
        with pytest.raises(fl.Error):
            executor.submit(lambda: ran.append(2), on_abort=aborted.append)
        assert isinstance(executor.failure.__cause__, ZeroDivisionError)
        executor.clear()
        executor.submit(lambda: ran.append(3))
    assert (ran, len(aborted), executor.failure) == ([1, 3], 1, None)
    assert status_of(lambda: executor.submit(print)) == "FEED_ERR_STATE"


def test_a_job_that_waits_for_room_is_run_or_aborted_once():
    release, fates = threading.Event(), []
    with fl.Executor(capacity=1) as executor:
        executor.submit(release.wait)
        executor.submit(lambda: None)
        late = {"job": lambda: fates.append("ran"), "on_abort": lambda _: fates.append("aborted")}
        assert status_of(lambda: executor.submit(**late, timeout=0.05)) == "FEED_ERR_TIMEOUT"
        assert executor.wait(0) is False
        threading.Timer(0.05, release.set).start()
        executor.submit(**late)
    assert fates == ["aborted", "ran"]
