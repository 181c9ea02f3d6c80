# From the repository's root: docker build -f deploy/Dockerfile -t wattlens .
# The agent needs no extra. For `refresh` and `report`, add: --build-arg EXTRAS=[insights,report]
ARG BASE=python:3.12.12-slim-bookworm

FROM ${BASE} AS build
ARG EXTRAS=
COPY . /source
RUN python -m venv --without-pip /opt/wattlens \
    && pip --python /opt/wattlens/bin/python install --no-cache-dir --prefer-binary "/source${EXTRAS}"

FROM ${BASE}
RUN useradd --uid 10001 --user-group --home-dir /var/lib/wattlens --shell /usr/sbin/nologin wattlens \
    && install -d -m 700 -o wattlens -g wattlens /var/lib/wattlens
COPY --from=build /opt/wattlens /opt/wattlens
COPY deploy/compose/healthcheck.py /opt/wattlens/
ENV PATH=/opt/wattlens/bin:$PATH PYTHONUNBUFFERED=1 MPLCONFIGDIR=/tmp WATTLENS_STATE_DIR=/var/lib/wattlens
USER 10001:10001
VOLUME /var/lib/wattlens
HEALTHCHECK --interval=2m --timeout=1m --start-period=20m \
    CMD ["python", "/opt/wattlens/healthcheck.py", "agent", "/etc/wattlens/wattlens.toml"]
ENTRYPOINT ["wattlens"]
CMD ["run", "--config", "/etc/wattlens/wattlens.toml"]
