# Builds the Debian package and installs it, so the image holds what `make install` does.
FROM debian:12-slim AS build
WORKDIR /src
# The packages come first, so that a change of the sources keeps this layer.
COPY third_party third_party
RUN third_party/install-packages.sh build deb
COPY . .
RUN make deb

FROM debian:12-slim
RUN --mount=from=build,source=/src/build,target=/build \
    apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends /build/nodefit_*.deb \
    && rm -rf /var/lib/apt/lists/*
# A number, since the kubelet cannot check a name against runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/usr/bin/nodefit"]
CMD ["serve"]
