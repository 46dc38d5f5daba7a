"""Ward's hierarchical clusters, quick enough to follow a lasso."""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from cskspec.analysis.geometry import unit
from cskspec.analysis.remembering import Array
from cskspec.errors import Diagnostic, SpecError

MAX_CLUSTERS = 50
MAX_LEAVES = 600  # the tree's cost grows as their square


def require_count(count: int) -> None:
    if not 1 <= count <= MAX_CLUSTERS:
        raise SpecError(Diagnostic("bad-option", f"the number of clusters is {count}", f"Ask for 1 to {MAX_CLUSTERS}."))


def cluster(vectors: Array, rows: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    """For each of `rows` of some unit vectors, one of up to `count` clusters. They are numbered from the largest.

    The tree is built on evenly spread rows, and those that it has no room for join the cluster with the nearest centre.
    """
    require_count(count)
    distinct, place_of = np.unique(rows, return_inverse=True)
    if len(distinct) < 2:
        return place_of
    chosen = np.linspace(0, len(distinct) - 1, min(len(distinct), MAX_LEAVES)).round().astype(int)
    leaves = vectors[distinct[chosen]]
    products = leaves @ leaves.T
    squares = products.diagonal()  # zero for a text that has no vector
    distances = np.sqrt(squareform(squares[:, None] + squares - 2 * products, checks=False).clip(0))
    branches = fcluster(linkage(distances, "ward"), count, "maxclust") - 1
    centres = unit(np.eye(branches.max() + 1, dtype=np.float32)[:, branches] @ leaves)
    labels = (vectors[distinct] @ centres.T).argmax(1)
    labels[chosen] = branches
    by_size = (-np.bincount(labels[place_of])).argsort(kind="stable")
    ranks: NDArray[np.intp] = by_size.argsort()[labels[place_of]]
    return ranks
