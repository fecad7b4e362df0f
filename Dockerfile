# docs/deploy.md says how to run this with Chrome's sandbox on.
ARG GO_IMAGE=docker.io/library/golang:1.26-bookworm
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /browserpool ./cmd/browserpool

FROM ${BASE_IMAGE}
# Further Debian packages, such as ffmpeg for scripts that record video.
ARG EXTRA_PACKAGES=""
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ca-certificates chromium-headless-shell curl tzdata \
      fonts-liberation fonts-noto-cjk fonts-noto-color-emoji fonts-noto-core ${EXTRA_PACKAGES} \
 # The driver's package depends on the whole of Chromium, so it is unpacked, and gets only its libraries.
 && cd /tmp && apt-get download chromium-driver \
 && DEBIAN_FRONTEND=noninteractive apt-get satisfy -y --no-install-recommends \
      "$(dpkg-deb -f chromium-driver_*.deb Depends | tr , '\n' | grep -v '^ *chromium' | paste -sd ,)" \
 && dpkg-deb -x chromium-driver_*.deb / && rm chromium-driver_*.deb \
 && chromedriver --version \
 && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 10001 browserpool \
 && useradd --uid 10001 --gid 10001 --home-dir /var/lib/browserpool --shell /usr/sbin/nologin browserpool \
 && install -d -o browserpool -g browserpool /var/lib/browserpool
COPY --from=build /browserpool /usr/local/bin/browserpool

# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV HOME=/var/lib/browserpool \
    BROWSERPOOL_DATA_DIR=/var/lib/browserpool \
    BROWSERPOOL_LISTEN=0.0.0.0:9222
VOLUME /var/lib/browserpool
EXPOSE 9222

# Not /readyz: a restart would end the sessions that carry on through a drain or while Redis is away.
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s \
  CMD ["curl", "-fsS", "--noproxy", "*", "http://127.0.0.1:9222/healthz"]
ENTRYPOINT ["browserpool"]
CMD ["serve"]
