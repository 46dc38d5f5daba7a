"""Where a model's answers to labelled questions go wrong, after CommonsenseVIS."""

from cskspec.analysis.alignment import Alignment
from cskspec.analysis.analysis import Analysis, Instance, Selection, Side
from cskspec.analysis.answers import Answer
from cskspec.analysis.clusters import MAX_CLUSTERS
from cskspec.analysis.drafting import DraftSpec
from cskspec.analysis.explanations import Explanation, WordValue
from cskspec.analysis.layout import Layout, Supervision
from cskspec.analysis.summaries import Cluster, Count, Link, RelationBar, Subsets, Summary

__all__ = [
    "MAX_CLUSTERS",
    "Alignment",
    "Analysis",
    "Answer",
    "Cluster",
    "Count",
    "DraftSpec",
    "Explanation",
    "Instance",
    "Layout",
    "Link",
    "RelationBar",
    "Selection",
    "Side",
    "Subsets",
    "Summary",
    "Supervision",
    "WordValue",
]
