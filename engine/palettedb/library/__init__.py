"""Pictures as files: what a record knows of its file, how good that is, and the user's choices."""
