"""Search by vectors beside faiss, and embedding beside a plain loop."""
