FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package server-bin

FROM debian:bookworm-slim
COPY --from=build /src/target/release/server-bin /usr/local/bin/cinnabar-server
RUN useradd --system --uid 999 --user-group cinnabar \
 && install -d -o cinnabar -g cinnabar /data \
 && ln -s cinnabar-server /usr/local/bin/redis-server \
 && ln -s cinnabar-server /usr/local/bin/redis-sentinel
USER cinnabar
WORKDIR /data
VOLUME /data
EXPOSE 6379
CMD ["cinnabar-server"]
