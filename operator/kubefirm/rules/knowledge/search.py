"""Merges the vector rankings, one for each embedder in use, with the keyword ranking."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import Field, StringConstraints

from kubefirm.api.embedder import LOCAL

Id = TypeVar("Id", bound=Hashable)
Vector = list[float]

CANDIDATES = 50  # from each ranking, and so the most that a search returns
Limit = Annotated[int, Field(ge=1, le=CANDIDATES)]
SearchText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]

# Reciprocal rank fusion. The usual 60 would let a text that shares one stray word pass the best by meaning.
_DAMPING = 2
_PARTIAL_MATCH_WEIGHT = 0.2
# The cosine similarity from which a text is likely to be about the query. Each model has a scale of its own.
# It is no cut-off, because many a right answer falls short of it: see hack/bench/relevance.py.
_CLOSE_SIMILARITY = {LOCAL: 0.65}


def fuse_rankings(
    vector_rankings: Iterable[Sequence[Id]],
    keyword_matches: Mapping[Id, bool],
    importance: Mapping[Id, float] | None = None,
) -> list[Id]:
    """Best first, as each ranking is. `keyword_matches` says of each whether it has all the words of the query."""
    scores: dict[Id, float] = defaultdict(float)
    for rank, (found, has_all_words) in enumerate(keyword_matches.items(), 1):
        scores[found] += (1 if has_all_words else _PARTIAL_MATCH_WEIGHT) / (_DAMPING + rank)
    for ranking in vector_rankings:
        for rank, found in enumerate(ranking, 1):
            scores[found] += 1 / (_DAMPING + rank)
    for found, weight in (importance or {}).items():
        scores[found] *= 0.8 + 0.4 * weight
    return sorted(scores, key=lambda found: -scores[found])


def with_match_quality(row: Mapping[str, Any], keyword_matches: Mapping[Any, bool]) -> dict[str, Any]:
    """A row with `id`, `embedder` and `similarity`, as a result that says how well it matches, if that is known."""
    result = dict(row)
    has_all_words = keyword_matches.get(result.pop("id"))
    threshold = _CLOSE_SIMILARITY.get(result.pop("embedder"))
    similarity = row["similarity"]
    if similarity is None:
        return result | {"match": "close" if has_all_words else "weak"}
    match = "close" if has_all_words or (threshold and similarity >= threshold) else threshold and "weak"
    return result | {"similarity": round(similarity, 2), "match": match}
