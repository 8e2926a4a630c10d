from sklearn.utils.estimator_checks import parametrize_with_checks

import nearhit


@parametrize_with_checks(
    [
        nearhit.WeightedKNNClassifier(),
        nearhit.WeightedKNNRegressor(),
        nearhit.BackwardSelection(),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
