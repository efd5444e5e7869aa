"""Compares the strips of videos. Frames only propose a video, since all those of one scene look alike."""
