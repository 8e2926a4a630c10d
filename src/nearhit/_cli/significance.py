"""The options of the permutation test."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from nearhit._cli.messages import ARGUMENTS


@Parameter(name="*", group=Group("Significance", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class Testing:
    """
    Parameters
    ----------
    alpha
        The error rate to allow. The default is 0.05.
    control
        What alpha bounds: fwer, the default, is the chance of any false discovery, and fdr their
        expected share.
    permutations
        How many in each stage of the test. The default is 999, or more if fdr needs them.
    """

    alpha: float | None = None
    control: Literal["fwer", "fdr"] | None = None
    permutations: Annotated[int | None, Parameter(metavar="N")] = None

    def arguments(self, wanted: bool) -> dict[str, Any] | None:
        """Those of `SelectSignificant`, or None for no test."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        if given and not wanted:
            raise ValueError(f"--{next(iter(given))} belongs to the test. Add --significance.")
        return {ARGUMENTS.get(k, k): value for k, value in given.items()} if wanted else None


def verdict(fitted: Any) -> str:
    rate = "false discovery rate" if fitted.control == "fdr" else "family-wise error rate"
    return (
        f"{fitted.get_support().sum():,} of {fitted.n_features_in_:,} features are significant "
        f"at a {rate} of {100 * fitted.alpha:g}% ({fitted.n_permutations_:,} permutations)"
    )
