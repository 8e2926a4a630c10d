"""`nearhit demo`."""


def demo() -> None:
    """Show Relief finding two features that a one-feature score misses. Needs no file."""
    import numpy as np
    from sklearn.feature_selection import f_classif

    from nearhit import ReliefF

    names = ["a", "b", *(f"noise{number}" for number in range(1, 9))]
    X = np.random.default_rng(0).uniform(-1, 1, size=(600, len(names)))
    y = (X[:, 0] > 0) != (X[:, 1] > 0)
    relief = ReliefF().fit(X, y)
    f_scores, p_values = f_classif(X, y)
    f_ranks = np.argsort(np.argsort(-f_scores)) + 1

    print(f"{len(X)} rows. The class says whether a and b differ in sign; the rest is noise.")
    print("Alone, neither a nor b says anything about the class.\n")
    print(f"{'feature':8}  {'ReliefF':>7}  {'rank':>4}    {'F-test p':>8}  {'rank':>4}")
    for rank, f in enumerate(relief.top_features_, start=1):
        score = relief.feature_importances_[f]
        print(f"{names[f]:8}  {score:7.4f}  {rank:4}    {p_values[f]:8.2f}  {f_ranks[f]:4}")
    first, second = (names[f] for f in relief.top_features_[:2])
    print(
        f"\nReliefF puts {first} and {second} first. The F-test, which looks at one feature at a "
        f"time,\ngives a and b p = {p_values[0]:.2f} and {p_values[1]:.2f}."
    )
    print("Try your own table: nearhit rank FILE")
