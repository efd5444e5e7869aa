"""The processes in which FFmpeg and pdfium read untrusted files."""
