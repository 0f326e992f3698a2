# From the top of a checkout: docker build -f deploy/container/Dockerfile -t lockstep:0.3.0 .
FROM debian:12-slim AS build
WORKDIR /source
COPY deploy/install-packages deploy/
COPY deploy/packages deploy/packages
RUN deploy/install-packages build package
COPY . .
RUN deploy/build && cpack --config build/CPackConfig.cmake

FROM debian:12-slim
COPY --from=build /source/build/lockstep_*.deb /tmp/
RUN apt-get update \
    && apt-get install --yes --no-install-recommends /tmp/lockstep_*.deb \
    && rm -rf /tmp/lockstep_*.deb /var/lib/apt/lists/*
USER 7440:7440
ENV HOME=/tmp
EXPOSE 7440
CMD ["lockstep-agent", "--key", "/keys/agent.pem", "--allow", "/target"]
