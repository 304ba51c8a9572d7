FROM python:3.12.11-slim-bookworm AS base

FROM base AS build
COPY . /src
RUN python -m venv --without-pip /opt/warmset \
    && /src/scripts/uv pip install --python /opt/warmset --compile-bytecode --no-cache \
        --constraint /src/requirements/run.lock /src /src/client

FROM base
RUN apt-get update \
    && apt-get install -y --no-install-recommends nfs-ganesha nfs-ganesha-vfs libnfs-utils netbase \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/warmset warmset \
    && install -d -o warmset -g warmset /var/lib/warmset /var/lib/warmset/cache
COPY --from=build /opt/warmset /opt/warmset
COPY deploy/compose/make-secrets /opt/warmset/bin/
ENV PATH=/opt/warmset/bin:$PATH WARMSET_HOME=/var/lib/warmset
USER 10001:10001
CMD ["warmset-server", "up", "--host", "0.0.0.0"]
