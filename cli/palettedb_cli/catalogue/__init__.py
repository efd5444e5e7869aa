"""Catalogues: records in CSV, as `index --csv` reads them and `export` writes them."""
