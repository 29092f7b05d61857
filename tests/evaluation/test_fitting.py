import pandas as pd

from faultgraph.data.splits import split_recordings
from faultgraph.diagnosis import Diagnoser
from faultgraph.evaluation.fitting import differ_in_scorers_alone, fit_on_fold


def test_a_model_that_shares_a_fold_answers_as_if_it_had_been_fitted_alone(loop_history):
    fold = split_recordings(loop_history, 30).folds[0]
    diagnosers = [Diagnoser(30, model="gcn", epochs=1), Diagnoser(30, model="trees")]
    _, (shared, _) = fit_on_fold(loop_history, diagnosers, fold)
    alone = diagnosers[1].fit(fold.training(loop_history))
    pd.testing.assert_frame_equal(*(model.diagnose(loop_history).windows for model in (shared, alone)))


def test_only_the_scorers_may_differ():
    assert differ_in_scorers_alone(Diagnoser(), Diagnoser(model="trees", epochs=2))
    for other in {"preset": "paper"}, {"seed": 1}, {"generator": None}, {"context": ["a"]}, {"plant": "a"}:
        assert not differ_in_scorers_alone(Diagnoser(), Diagnoser(**other))
