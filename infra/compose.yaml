# MinIO and a Dask cluster on one machine. Ports are published on loopback only.
#   export MINIO_PASSWORD=...
#   docker compose -f infra/compose.yaml up --build --detach
#   docker compose -f infra/compose.yaml run --rm driver \
#     imgattr extract s3://imgattr/images s3://imgattr/store --address tcp://scheduler:8786
name: imgattr

x-imgattr: &imgattr
  image: imgattr:0.1.0
  # The scheduler builds it for all.
  pull_policy: never
  environment:
    AWS_ENDPOINT_URL: http://minio:9000
    AWS_ACCESS_KEY_ID: imgattr
    AWS_SECRET_ACCESS_KEY: ${MINIO_PASSWORD:?set MINIO_PASSWORD to at least 8 characters}
    AWS_EC2_METADATA_DISABLED: "true"

services:
  minio:
    build: {context: .., dockerfile: infra/Dockerfile, target: minio}
    # A folder in the data directory is a bucket.
    entrypoint: [sh, -c, "mkdir -p /data/imgattr && exec /opt/.tools/minio/bin/minio server /data"]
    environment:
      MINIO_ROOT_USER: imgattr
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD:?set MINIO_PASSWORD to at least 8 characters}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    ports: ["127.0.0.1:9000:9000"]
    volumes:
      - objects:/data

  scheduler:
    <<: *imgattr
    build: {context: .., dockerfile: infra/Dockerfile, target: imgattr}
    command: [dask, scheduler, --no-dashboard]

  worker:
    <<: *imgattr
    command: [dask, worker, "tcp://scheduler:8786", --nthreads, "1", --memory-limit, 2GiB, --no-dashboard]
    depends_on: [minio, scheduler]
    restart: unless-stopped
    deploy:
      replicas: 2

  driver:
    <<: *imgattr
    profiles: [driver]
    depends_on: [minio, worker]
    volumes:
      - models:/home/imgattr/.cache

volumes:
  objects:
  models:
