"""A ranking as a table, CSV or JSON."""

import csv
import io
import json
from typing import Any

from nearhit._cli.messages import printable


def ranking(fitted: Any, X: Any) -> list[dict[str, Any]]:
    missing = X.isna().sum().tolist()
    return [
        {
            "name": X.columns[feature],
            "kind": "nominal" if fitted.is_categorical_[feature] else "numeric",
            "missing": missing[feature],
            "score": float(fitted.feature_importances_[feature]),
            "rank": rank,
        }
        for rank, feature in enumerate(fitted.top_features_, start=1)
    ]


def render(result: dict[str, Any], format: str) -> str:
    features = result["features"]
    if format == "json":
        return json.dumps(result, indent=2) + "\n"
    if format == "csv":
        text = io.StringIO()
        writer = csv.DictWriter(text, list(features[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(features)
        return text.getvalue()
    lines = [f"{'rank':>4}  {'score':>7}  {'kind':7}  {'missing':>7}  name"]
    lines += [
        f"{f['rank']:>4}  {f['score']:>7.4f}  {f['kind']:7}  {f['missing']:>7}  "
        + printable(f["name"])
        for f in features
    ]
    return "\n".join(lines) + "\n"
