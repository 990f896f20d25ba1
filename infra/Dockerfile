# From the repository's root: docker build -f infra/Dockerfile -t imgattr:0.1.0 .

# Community MinIO is archived, so the compose file builds its image from the package that the tests use.
FROM python:3.11-slim-bookworm AS minio
WORKDIR /opt
COPY infra/tools.py infra/
RUN pip install --no-cache-dir "py-rattler==0.30.0" && python -m infra.tools minio \
    && useradd --uid 1000 --create-home minio && install -d -o minio /data
USER 1000
ENTRYPOINT ["/opt/.tools/minio/bin/minio"]

FROM python:3.11-slim-bookworm AS imgattr
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY imgattr_dist imgattr_dist
# For machines with a GPU: --build-arg EXTRAS=torch
ARG EXTRAS=
# The package is this folder, which has no version to pin.
# hadolint ignore=DL3013
RUN pip install --no-cache-dir ".${EXTRAS:+[$EXTRAS]}" \
    && useradd --uid 1000 --create-home imgattr && install -d -o imgattr /home/imgattr/.cache
# The driver downloads and converts models on first use, into ~/.cache: keep that on a volume.
USER 1000
WORKDIR /home/imgattr
CMD ["imgattr", "--help"]
