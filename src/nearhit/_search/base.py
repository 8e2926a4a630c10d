"""What the selectors that fit a `Study` share."""

from typing import ClassVar

import numpy as np

from nearhit._relief.estimators.selector import Selector
from nearhit._runtime.workers import Workers
from nearhit._search.study import Study
from nearhit._utils import options
from nearhit._utils.lazy import stand_in
from nearhit._utils.types import Categorical, Features, Labels, RandomState


class StudySelector(Selector):
    dependence: str | None
    task: str
    categorical_features: Categorical
    random_state: RandomState

    __metadata_request__fit: ClassVar[dict[str, bool]] = {
        "covariates": True,
        "groups": True,
        "time": True,
    }

    def _study(
        self,
        X: Features,
        y: Labels,
        covariates: Features | None,
        groups: Labels | None,
        workers: Workers,
        time: Labels | None = None,
        are_counted: bool = False,
    ) -> Study:
        return Study.of(
            X,
            y,
            covariates,
            groups,
            time,
            dependence=self.dependence,
            task=self.task,
            categorical_features=self.categorical_features,
            workers=workers,
            are_counted=are_counted,
        )

    def _seed(self) -> int:
        return int(options.generator(self.random_state).integers(2**62))

    def _note_study(self, study: Study, X: Features) -> None:
        """X gives the columns' names, for scikit-learn's checks."""
        self._note_columns(stand_in(X))
        self.n_features_in_ = study.table.n_features
        self.is_id_: np.ndarray = study.is_id
        self.__dict__.pop("classes_", None)
        if study.outcome.target.classes is not None:
            self.classes_ = study.outcome.target.classes
