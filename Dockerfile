FROM python:3.13-slim AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/talkbridge && /opt/talkbridge/bin/pip install --no-cache-dir .

FROM python:3.13-slim
RUN groupadd --gid 10001 talkbridge \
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
# No shell in between, so SIGTERM reaches the bridge. It drains for up to 25 s: run with --stop-timeout 35.
ENTRYPOINT ["talkbridge"]
CMD ["run"]
