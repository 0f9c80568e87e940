FROM python:3.13-slim AS build
# The version is read from git.
RUN apt-get update && apt-get install --yes --no-install-recommends git && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY . .
RUN python -m venv /opt/talkbridge && /opt/talkbridge/bin/pip install --no-cache-dir .

FROM python:3.13-slim
RUN apt-get update && apt-get install --yes --no-install-recommends tini && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 10001 talkbridge \
 && useradd --uid 10001 --gid 10001 --home-dir /var/lib/talkbridge --shell /usr/sbin/nologin talkbridge \
 && install -d -o 10001 -g 10001 -m 0700 /var/lib/talkbridge \
 && install -d -o 10001 -g 10001 /etc/talkbridge
COPY --from=build /opt/talkbridge /opt/talkbridge
ENV PATH=/opt/talkbridge/bin:$PATH \
    TALKBRIDGE_STATE_DIR=/var/lib/talkbridge
USER 10001:10001
WORKDIR /etc/talkbridge
VOLUME /var/lib/talkbridge
HEALTHCHECK --interval=60s --timeout=20s --start-period=90s CMD ["talkbridge", "status"]
# tini reaps what a killed worker leaves behind, and passes signals to the bridge alone.
# The bridge drains for up to 25 s: run with --stop-timeout 35.
ENTRYPOINT ["tini", "-s", "--", "talkbridge"]
CMD ["run"]
