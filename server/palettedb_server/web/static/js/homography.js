// The perspective map between two pictures. A matrix is three rows, and acts on the column (x, y, 1).

/** From the unit square's corners, clockwise from the top left, to these. */
function fromSquare([[x0, y0], [x1, y1], [x2, y2], [x3, y3]]) {
  const [dx1, dx2, sumX] = [x1 - x2, x3 - x2, x0 - x1 + x2 - x3];
  const [dy1, dy2, sumY] = [y1 - y2, y3 - y2, y0 - y1 + y2 - y3];
  const area = dx1 * dy2 - dx2 * dy1;
  const [g, h] = [(sumX * dy2 - dx2 * sumY) / area, (dx1 * sumY - sumX * dy1) / area];
  return [
    [x1 - x0 + g * x1, x3 - x0 + h * x3, x0],
    [y1 - y0 + g * y1, y3 - y0 + h * y3, y0],
    [g, h, 1],
  ];
}

function matrixOf(points) {
  const [[a, b, c], [d, e, f], [g, h, i]] = fromSquare(points);
  return new DOMMatrix([a, d, 0, g, b, e, 0, h, 0, 0, 1, 0, c, f, 0, i]);
}

const by =
  (matrix) =>
  ([x, y]) => {
    const point = matrix.transformPoint({ x, y });
    return [point.x / point.w, point.y / point.w];
  };

/** Maps the points of a picture `into` another, in which it has these corners, and `outOf` that. */
export const between = (corners) => ({ into: by(matrixOf(corners)), outOf: by(matrixOf(corners).inverse()) });

export const cornersOf = ([left, top, right, bottom]) => [
  [left, top],
  [right, top],
  [right, bottom],
  [left, bottom],
];

export const UNMOVED = between(cornersOf([0, 0, 1, 1]));

/** The transform of an element of this size that brings these four points of it, in fractions, to its corners. */
export function ontoCorners(points, width, height) {
  return new DOMMatrix()
    .scale(width, height)
    .multiply(matrixOf(points).inverse())
    .scale(1 / width, 1 / height);
}
