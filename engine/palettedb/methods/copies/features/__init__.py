"""What is kept of a picture to find its copies: margins, a layout, keypoints and a map."""
