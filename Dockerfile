FROM python:3.11-slim

RUN --mount=type=bind,target=/source pip install --no-cache-dir '/source[pdf,postgres,video]'

# For the family of this processor, so that the image starts at once on others like it.
# They are root's, so that they serve whichever account the container runs as.
RUN palettedb compile

# Existing volumes belong to 999. Kubernetes' runAsNonRoot needs USER to be a number.
RUN groupadd --system --gid 999 palettedb \
    && useradd --system --uid 999 --gid 999 --create-home palettedb \
    && install -d -o 999 -g 999 /data
USER 999

VOLUME /data
EXPOSE 50051
ENTRYPOINT ["palettedb"]
CMD ["serve", "/data", "--host", "0.0.0.0"]
