"""The learning rate from step to step, and from run to run."""

import math

import feedline as fl
import numpy as np
import pytest
from feedline import layers, optimizers, schedules

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def model_with(schedule):
    """It has two steps in an epoch, and validation labels that it cannot learn."""
    draw = np.random.default_rng(0)
    points = draw.normal(size=(32, 4)).astype(np.float32)
    model = fl.Model(
        [layers.fully_connected(2)],
        optimizer=optimizers.sgd(1, schedule=schedule),
        train=fl.arrays({"x": points, "label": points[:, 0] > 0}, shuffle=True).batch(16),
        valid=fl.arrays({"x": points, "label": points[:, 0] > draw.normal(size=32)}).batch(32),
        input="x",
    )
    model.compile()
    return model


def rates_of(model, **options):
    seen = []
    model.set_callback(seen.append, every=1)
    model.run(**options)
    return [at.learning_rate for at in seen if at.kind == "step_end"]


def test_each_run_has_a_whole_cosine_unless_it_has_a_length():
    wave = [(1 + math.cos(math.pi * step / 4)) / 2 for step in range(4)]
    model = model_with(schedules.cosine(warmup_steps=2))
    for _ in range(2):
        assert rates_of(model, epochs=2) == pytest.approx([0.5, *wave[1:]])
    model = model_with(schedules.cosine(4))
    assert rates_of(model, epochs=1) + rates_of(model, epochs=1) == pytest.approx(wave)


def test_exponential_falls_by_gamma_over_decay_steps():
    rates = rates_of(model_with(schedules.exponential(0.25, decay_steps=2)), epochs=2)
    assert rates == pytest.approx([1, 0.5, 0.25, 0.125])


PLATEAU = {"factor": 0.8, "patience": 1, "cooldown": 1, "threshold": 0.01}


@pytest.mark.parametrize(("best_by", "mode"), [("loss", "min"), ("accuracy", "max")])
def test_plateau_follows_pytorch(torch, best_by, mode):
    model = model_with(schedules.plateau(min_learning_rate=0.45, **PLATEAU))
    optimizer = torch.optim.SGD([torch.zeros(1)], 1)
    theirs = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, mode, min_lr=0.45, **PLATEAU)
    for at in model.run(epochs=20, best_by=best_by):
        assert at.learning_rate == pytest.approx(optimizer.param_groups[0]["lr"])
        theirs.step(getattr(at.valid, best_by))
    assert at.learning_rate == 0.45


def test_plateau_resumes_after_any_epoch():
    whole = rates_of(model_with(schedules.plateau(**PLATEAU)), epochs=10)
    assert len(set(whole)) > 2
    parts = rates_of(model_with(schedules.plateau(**PLATEAU)), epochs=1, save="m")
    for epochs in range(2, 11):
        model = model_with(schedules.plateau(**PLATEAU))
        parts += rates_of(model, epochs=epochs, resume="m", save="m")
    assert parts == whole


def test_the_rate_can_be_set_between_epochs_and_is_resumed():
    model = model_with(schedules.exponential(0.5))
    model.set_callback(lambda at: model.set_learning_rate(at.epoch + 1))
    assert [at.learning_rate for at in model.run(epochs=3)] == [1, 1, 0.75]
    model.set_callback(None)
    model.set_learning_rate(8)
    assert model.run(epochs=1, save="m")[0].learning_rate == 1
    assert rates_of(model_with(schedules.exponential(0.5)), epochs=2, resume="m") == [0.5, 0.5]
    for wrong in -1, math.nan:
        with pytest.raises(fl.Error, match="learning_rate"):
            model.set_learning_rate(wrong)
