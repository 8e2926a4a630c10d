"""The likely reasons for results that differ. The page gives one only where it applies."""

import re

_NOISY_LIMITS = (
    "Both limits rest on a few runs, where the margin changes slowly, so chance moves them far. "
    "And we stop at the first failure, where the paper probably reports the hardest of many "
    "settings that passed."
)
_AT_THE_EDGE = " With the paper's fewest rows, s barely passes even before it is made harder."
# By item: a pattern for the names of checks, and the reason.
_REASONS = {
    "contextual-merit": {
        ".*ReliefF's": "ReliefF's random scores are below 0 here, so it separates the features by "
        "sign, and the factor means little. It is large only where they happen to be near 0.",
    },
    "table-3": {
        "Auto-mpg|Average": "The paper does not say which version of a table it used, or what "
        "1 / distance is at distance 0. Its low Auto-mpg values don't "
        "appear here, which also lifts our averages.",
        "Autoprice|Housing|Servo|Wisconsin": "With few features, or many of nearly equal score, a "
        "small change swaps ranks. The treatment of ties and of distance 0, which the ramp makes "
        "common, is enough for that.",
    },
    "fig-9": {
        "On a sample|With 10": "A sample of 512 holds about 63% of the truth table. So the nearest "
        "row with another value is often two bits away, where high orders of parity give the same "
        "class again. Most of the 10 nearest are. The paper's text gives no values, and may mean a "
        "looser likeness than we test.",
    },
    "fig-12": {
        "For regression, numeric": "Up to a modulus of 10 the ramp makes numeric features nominal, "
        "so the curve must fall with the nominal one. It is level after that, as the paper says.",
    },
    "table-4": {"MONK-3, 6": "The paper's MONK-3 figures were probably made with clean labels."},
    "table-5": {
        "It no longer": "s is within one standard deviation of 0, so a single sample often "
        "fails as the paper's did.",
    },
    "fig-15": {
        "With .* turns": "s stays near 0 over many counts, so chance sets the crossing.",
        "MSE": "MSE's s does fall, and the paper's text does not say at which count it reaches 0.",
    },
    "examples": {"": _NOISY_LIMITS},
    "noise": {"": _NOISY_LIMITS + _AT_THE_EDGE},
    "iterations": {"": _NOISY_LIMITS + _AT_THE_EDGE},
    "random-features": {"": _NOISY_LIMITS + _AT_THE_EDGE},
    "table-9": {
        "Lin|Fraction": "The ramp's width follows the sample's range of targets, so V varies by "
        "a few hundredths between samples, and the paper has one sample.",
    },
    "second-paper": {
        ".* literal": "Features that matter only together say little alone, so the literal "
        "leave(0,1) drops them early. The paper's column fits the stepwise reading.",
        "Waveform.* size": "Waveform's accuracy is nearly level over many sizes, so the best one "
        "is largely chance, and the paper and we each have one sample.",
        "Monk2 (?!.*literal)": "The paper lists 494 rows for Monk2, where the public files have "
        "601, and does not say how it coded the features or broke the many ties.",
    },
}


def reasons_for(item: str, differing: list[str]) -> list[str]:
    """Paragraphs that account for the checks that differ, and name those that none explains."""
    known = _REASONS.get(item, {})
    paragraphs = [
        f"**Likely reason.** {reason}"
        for pattern, reason in known.items()
        if any(re.match(pattern, check) for check in differing)
    ]
    if rest := [c for c in differing if not any(re.match(pattern, c) for pattern in known)]:
        paragraphs.append(f"**No reason is known** for: {'; '.join(rest)}.")
    return paragraphs
