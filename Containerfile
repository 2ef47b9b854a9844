# The release archive, unpacked in /opt/xrun. docs/containers.md explains the arguments.
ARG BUILDER=rust:1-bookworm
ARG BASE=debian:bookworm-slim

FROM ${BUILDER} AS build
ARG RELEASE_FLAGS=
COPY . /source
RUN /source/scripts/release ${RELEASE_FLAGS} /dist \
    && mkdir /xrun \
    && tar -xzf /dist/*.tar.gz -C /xrun --strip-components=1

FROM ${BASE}
ARG PACKAGES=openmpi-bin
RUN if [ -n "${PACKAGES}" ]; then \
      apt-get update \
      && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ${PACKAGES} \
      && rm -rf /var/lib/apt/lists/*; \
    fi
COPY --from=build /xrun /opt/xrun
ENV PATH=/opt/xrun/bin:${PATH}
WORKDIR /opt/xrun
ENTRYPOINT ["xrun"]
CMD ["doctor"]
