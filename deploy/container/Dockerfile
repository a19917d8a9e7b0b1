# From the top of the checkout: docker build -f deploy/container/Dockerfile -t mixstack .
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY scripts/install-packages scripts/
RUN scripts/install-packages package
COPY . .
RUN make deb BUILD=/build

FROM ${BASE}
RUN --mount=from=build,source=/build,target=/build \
    apt-get -qq update && \
    apt-get -qq install --no-install-recommends systemd-standalone-sysusers ca-certificates \
        /build/mixstack.deb && \
    rm -rf /var/lib/apt/lists/* && \
    install -d -m 750 /run/mixstack /var/lib/mixstack
ENTRYPOINT ["mixstack"]
CMD ["daemon"]
