FROM python:3.11-slim

ENV NUMBA_CACHE_DIR=/var/cache/palettedb
RUN --mount=type=bind,target=/source pip install --no-cache-dir '/source[postgres]'
RUN useradd --system palettedb && install -d -o palettedb /data "$NUMBA_CACHE_DIR"
USER palettedb

# The kernels are compiled for this machine's processor. On another kind, the first start compiles them again.
RUN python -c "import palettedb, tempfile; folder = tempfile.TemporaryDirectory(); palettedb.open(folder.name).warm_up()"

VOLUME /data
EXPOSE 50051
ENTRYPOINT ["palettedb"]
CMD ["serve", "/data", "--host", "0.0.0.0"]
