"""The verdict where either side is a video. Frames say where to look, and strips decide."""
