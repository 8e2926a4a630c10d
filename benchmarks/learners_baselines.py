"""The tables and folds on which the learners are measured, and the models that they are held to."""

import json

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

TABLES = ["telco", "bank", "spambase", "life", "ames", "madelon", "colon", "prostate"]
SMALL = [
    *["credit-a", "diabetes", "heart", "ionosphere", "sonar", "vehicle", "vote", "wine"],
    *["auto-mpg", "housing", "servo"],
]
MOST_ROWS = 2000


def load(shared, name, most_rows=MOST_ROWS):
    """X, y, and whether y holds classes."""
    if name in TABLES:
        X = pd.read_parquet(shared / "tables" / f"{name}.parquet")
        X = X.sample(min(len(X), most_rows), random_state=0)
        y, is_classes = X.pop(X.columns[-1]), name not in ("life", "ames")
        nominal = X.select_dtypes(exclude="number").columns
    else:
        about = json.loads((shared / "data" / "index.json").read_text())[name]
        X = pd.read_csv(shared / "data" / f"{name}.csv", na_values="?")
        y, is_classes = X.pop(about["target"]), about["task"] == "classification"
        nominal = about["nominal"]
    y = pd.factorize(y, sort=True)[0] if is_classes else y.to_numpy(float)
    return X.astype(dict.fromkeys(nominal, "category")), y, is_classes


def folds(is_classes):
    return (StratifiedKFold if is_classes else KFold)(3, shuffle=True, random_state=0)


def scoring(is_classes):
    return "roc_auc_ovr" if is_classes else "r2"


def score(model, X, y, is_classes):
    options = {"cv": folds(is_classes), "scoring": scoring(is_classes), "error_score": "raise"}
    return cross_val_score(model, X, y, **options).mean()


def one_hot():
    return OneHotEncoder(handle_unknown="ignore", sparse_output=False)


def encoded(numbers):
    """What scikit-learn needs in front: a column for each category, and no missing number."""
    return make_column_transformer(
        (one_hot(), make_column_selector(dtype_include="category")),
        remainder=make_pipeline(SimpleImputer(), numbers),
    )


def tuned(model, grid, is_classes):
    return GridSearchCV(model, grid, cv=folds(is_classes), scoring=scoring(is_classes))


def plain_knn(is_classes, n_rows):
    knn = (KNeighborsClassifier if is_classes else KNeighborsRegressor)(p=1)
    counts = [k for k in (1, 3, 5, 10, 20, 40, 80) if k < n_rows / 3]
    return make_pipeline(encoded(StandardScaler()), tuned(knn, {"n_neighbors": counts}, is_classes))


def cart(is_classes, max_depth=None):
    """With a tuned leaf size, unless the depth is given."""
    kind = DecisionTreeClassifier if is_classes else DecisionTreeRegressor
    tree = kind(max_depth=max_depth, random_state=0)
    if max_depth is None:
        tree = tuned(tree, {"min_samples_leaf": [1, 5, 10, 20, 50]}, is_classes)
    return make_pipeline(encoded("passthrough"), tree)


def lightgbm(is_classes):
    from lightgbm import LGBMClassifier, LGBMRegressor
    from sklearn.preprocessing import FunctionTransformer

    # LightGBM refuses some characters in the names of columns.
    renamed = FunctionTransformer(lambda X: X.set_axis(np.arange(X.shape[1]), axis=1))
    kind = LGBMClassifier if is_classes else LGBMRegressor
    return make_pipeline(renamed, kind(n_jobs=1, verbose=-1))


def linear(is_classes):
    return LogisticRegression(max_iter=1000) if is_classes else RidgeCV()


def quantile_bins(is_classes):
    return make_pipeline(encoded(KBinsDiscretizer(encode="onehot-dense")), linear(is_classes))
