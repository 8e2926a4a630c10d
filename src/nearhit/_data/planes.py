"""Genotypes at two bits a call: `[person, plane, word]`, with 64 variants to a word.

    copies of the allele   0   1   2   missing
    plane 0                0   1   1   0
    plane 1                0   0   1   1

So two known calls differ in as many planes as their counts lie apart.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from nearhit._runtime.memory import require_memory

WORD = 64
_CALLS_AT_ONCE = 2**21


def empty_planes(n_people: int, n_variants: int) -> np.ndarray:
    n_words = 2 * -(-n_variants // (2 * WORD))  # kernels take 128 variants at a time
    require_memory(
        16 * n_people * n_words,
        f"Holding {n_people:,} people × {n_variants:,} variants at two bits a call",
        "Take fewer variants or people, as with PLINK's --chr, --extract or --keep.",
    )
    return np.zeros((n_people, 2, n_words), np.uint64)


def store(planes: np.ndarray, start: int, calls: np.ndarray) -> None:
    """Put int8 calls, negative for a missing value, from a variant on that is a multiple of 8.

    It is quickest for calls that lie variant by variant, as a .bed has them.
    """
    for plane, bits in enumerate((calls.T > 0, calls.T.view(np.uint8) > 1)):
        packed = np.zeros((-(-len(bits) // 8), len(planes)), np.uint8)
        for bit in range(8):
            packed[: len(bits[bit::8])] |= bits[bit::8].view(np.uint8) * np.uint8(1 << bit)
        planes.view(np.uint8)[:, plane, start // 8 : start // 8 + len(packed)] = packed.T


def join(parts: Sequence[tuple[np.ndarray, int]]) -> np.ndarray:
    """The variants of several planes, each with its number of them, side by side."""
    if len(parts) == 1:
        return parts[0][0]
    planes, start = empty_planes(len(parts[0][0]), sum(count for _, count in parts)), 0
    for part, count in parts:
        word, shift = divmod(start, WORD)
        words = part[:, :, : -(-count // WORD)]
        planes[:, :, word : word + words.shape[2]] |= words << shift
        following = planes[:, :, word + 1 : word + 1 + words.shape[2]]
        following |= words[:, :, : following.shape[2]] >> (WORD - shift)
        start += count
    return planes


def as_mask(chosen: np.ndarray, n_words: int) -> np.ndarray:
    """A bit for each variant."""
    padded = np.pad(chosen, (0, n_words * WORD - len(chosen)))
    return np.packbits(padded, bitorder="little").view(np.uint64)


def calls_of(planes: np.ndarray, variants: np.ndarray) -> np.ndarray:
    """People × variants, as float32 with NaN for a missing value."""
    calls = np.empty((len(planes), len(variants)), np.float32)
    for rows, bits in _bits(planes, variants):
        some, more = (bits != 0).swapaxes(0, 1)
        calls[rows] = some.view(np.uint8) + more.view(np.uint8)
        calls[rows][more > some] = np.nan
    return calls


def take_variants(planes: np.ndarray, variants: np.ndarray) -> np.ndarray:
    taken = empty_planes(len(planes), len(variants))
    for rows, bits in _bits(planes, variants):
        packed = np.packbits(bits, axis=2, bitorder="little")
        taken.view(np.uint8)[rows, :, : packed.shape[2]] = packed
    return taken


def count_calls(planes: np.ndarray, n_variants: int, rows: np.ndarray | None = None) -> np.ndarray:
    """Variants × 3: how many people, or how many of `rows`, have each known call."""
    rows = np.arange(len(planes)) if rows is None else rows
    totals = np.zeros((3, n_variants), np.int32)
    step = int(np.clip(_CALLS_AT_ONCE // max(n_variants, 1), 16, 255))  # sums fit a byte
    for start in range(0, len(rows), step):
        some, more = planes[rows[start : start + step]].transpose(1, 0, 2)
        for total, mask in zip(totals, (~(some | more), some & ~more, some & more), strict=True):
            bits = np.unpackbits(mask.view(np.uint8), axis=1, count=n_variants, bitorder="little")
            total += bits.sum(axis=0, dtype=np.uint8)
    return totals.T


def _bits(planes: np.ndarray, variants: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """A few people at a time: for each plane and variant, a byte that is 0 where the bit is."""
    places, masks = variants >> 3, (1 << (variants & 7)).astype(np.uint8)
    are_adjacent = len(variants) > 8 and bool((np.diff(variants) == 1).all())
    step = max(1, _CALLS_AT_ONCE // 8 // max(len(variants), 1))
    for start in range(0, len(planes), step):
        rows = slice(start, start + step)
        if are_adjacent:
            bits = np.unpackbits(
                planes[rows].view(np.uint8)[:, :, places[0] : places[-1] + 1], 2, bitorder="little"
            )
            yield rows, bits[:, :, variants[0] & 7 :][:, :, : len(variants)]
        else:
            yield rows, planes[rows].view(np.uint8).take(places, axis=2) & masks
