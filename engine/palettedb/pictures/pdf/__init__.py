"""PDFs as pages, through pypdfium2."""
