# The image of the hub, the cluster agent and the node-state server.
#   make image IMAGE=REGISTRY/hostward:0.1.0
ARG BASE=docker.io/library/python:3.12-slim

FROM ${BASE} AS build
# `make image` lends the build its machine's certificate authorities and pip index, as two secrets. Both are optional.
ENV SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt PIP_CERT=/etc/ssl/certs/ca-certificates.crt PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY pyproject.toml constraints.txt README.md CHANGELOG.md ./
COPY src src
RUN --mount=type=secret,id=authorities,target=/etc/ssl/certs/ca-certificates.crt \
    --mount=type=secret,id=pip,target=/etc/pip.conf \
    python -m venv /opt/hub && /opt/hub/bin/pip install --constraint constraints.txt .
# The agent for each architecture is built here, so that the hub needs neither the internet nor a disk to write on.
COPY scripts/bundles.py .
RUN --mount=type=secret,id=authorities,target=/etc/ssl/certs/ca-certificates.crt \
    --mount=type=secret,id=pip,target=/etc/pip.conf \
    /opt/hub/bin/python bundles.py /var/cache/hostward

FROM ${BASE}
COPY --from=build /opt/hub /opt/hub
COPY --from=build --chown=65532:65532 /var/cache/hostward /var/cache/hostward
ENV PATH=/opt/hub/bin:$PATH XDG_CACHE_HOME=/var/cache
USER 65532:65532
EXPOSE 7443 7444 7445
ENTRYPOINT ["hostward"]
