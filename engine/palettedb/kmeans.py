"""scikit-learn's k-means, run so that a forked child can run it too."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from numpy.typing import NDArray

from palettedb import forks


def cluster_centres(
    points: NDArray[Any], count: int, weights: NDArray[Any] | None = None, **options: int
) -> NDArray[Any]:
    """(count, dimensions), of (n, dimensions) points. `options` are those of `KMeans`."""

    @forks.postponed()
    def fit() -> Any:
        from sklearn.cluster import KMeans

        return KMeans(count, **options).fit(points, sample_weight=weights)

    # GNU OpenMP keeps workers for each thread that has used it, and a child would wait for its parent's.
    with ThreadPoolExecutor(1) as thread:
        centres: NDArray[Any] = thread.submit(fit).result().cluster_centers_
    return centres
