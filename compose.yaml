# A cluster on one host, to try: PostgreSQL, two replicas of shard 0/2, and one of shard 1/2.
# It has no TLS, and so its ports are published on loopback alone.
x-server: &server
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    postgres: { condition: service_healthy }
  environment:
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it}
    PALETTEDB_TOKEN: ${PALETTEDB_TOKEN:?set it}
  entrypoint: palettedb serve /data --postgres postgresql://palettedb@postgres/palettedb --host 0.0.0.0 --insecure

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: palettedb
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it}
    volumes: ["records:/var/lib/postgresql/data"]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username palettedb
      interval: 2s
      retries: 30
  a:
    <<: *server
    command: --shard 0/2 --advertise a:50051
    ports: ["127.0.0.1:50051:50051"]
  b:
    <<: *server
    command: --shard 0/2 --advertise b:50051
    ports: ["127.0.0.1:50052:50051"]
  c:
    <<: *server
    command: --shard 1/2 --advertise c:50051
    ports: ["127.0.0.1:50053:50051"]

volumes:
  records:
