"""Setting spare files aside, and putting them back. No file is overwritten, or loses its last copy."""
