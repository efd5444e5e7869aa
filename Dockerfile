FROM python:3.11-slim

ENV NUMBA_CACHE_DIR=/var/cache/palettedb
RUN --mount=type=bind,target=/source pip install --no-cache-dir '/source[postgres]'
RUN useradd --system palettedb && install -d -o palettedb /data "$NUMBA_CACHE_DIR"
USER palettedb

# For the family of this processor, so that the image starts at once on others like it.
RUN palettedb compile

VOLUME /data
EXPOSE 50051
ENTRYPOINT ["palettedb"]
CMD ["serve", "/data", "--host", "0.0.0.0"]
