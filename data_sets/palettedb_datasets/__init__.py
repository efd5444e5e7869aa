"""Data sets where they lie: Parquet, WebDataset's tar, zip and loose pictures, on a disk or at a URL."""
