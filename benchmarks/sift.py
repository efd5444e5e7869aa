"""OpenCV's SIFT as a search: keypoints vote through a FLANN forest, and RANSAC fits a homography."""

import io
from collections import defaultdict
from collections.abc import Iterable

import cv2
import numpy as np
from PIL import Image, ImageOps

cv2.setNumThreads(1)

STORED, QUERY = (160, 128), (384, 600)  # a longer side and a number of keypoints, about as palettedb has
VERIFIED = 8  # pictures with the most votes
LEAST_INLIERS = 9


def _keypoints(file: bytes, side: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    grey = np.asarray(ImageOps.contain(Image.open(io.BytesIO(file)).convert("L"), (side, side)))
    found, descriptors = cv2.SIFT_create(count).detectAndCompute(grey, None)
    if descriptors is None:
        return np.empty((0, 2), np.float32), np.empty((0, 128), np.float32)
    return cv2.KeyPoint_convert(found), np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True))


class Sift:
    def __init__(self, files: Iterable[bytes]) -> None:
        places, descriptors = zip(*(_keypoints(file, *STORED) for file in files), strict=True)
        self._rows = np.repeat(np.arange(len(places)), list(map(len, places)))
        self._places, self._descriptors = np.vstack(places), np.vstack(descriptors)
        self._forest = cv2.flann_Index(self._descriptors, {"algorithm": 1, "trees": 4})

    def query(self, file: bytes) -> list[tuple[int, bool]]:
        """Rows, by their inliers, and whether each has enough of them."""
        places, descriptors = _keypoints(file, *QUERY)
        pairs = defaultdict(dict)
        if len(places):
            for keypoint, nearest in enumerate(
                self._forest.knnSearch(descriptors, 2, params={"checks": 64})[0]
            ):
                for entry in nearest[::-1]:
                    pairs[self._rows[entry]][entry] = keypoint
        inliers = {}
        for row in sorted(pairs, key=lambda row: -len(pairs[row]))[:VERIFIED]:
            if len(pairs[row]) >= 4:
                both = self._places[list(pairs[row])], places[list(pairs[row].values())]
                inliers[row] = int(np.count_nonzero(cv2.findHomography(*both, cv2.RANSAC, 5)[1]))
        return [
            (row, inliers[row] >= LEAST_INLIERS) for row in sorted(inliers, key=lambda row: -inliers[row])
        ]
