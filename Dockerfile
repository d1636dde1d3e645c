# An example that has never been built: see docs/install.md.
#   docker build --build-arg COMMIT=$(git rev-parse HEAD) -t carillon .
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
ARG COMMIT
RUN CGO_ENABLED=1 go build -trimpath -ldflags "-s -w -X main.release=$VERSION -X main.commit=$COMMIT" -o /carillon ./cmd/carillon

# Not an empty image: SQLite needs the C library, and scripts need a shell.
FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /carillon /usr/bin/carillon
RUN useradd --uid 10001 --user-group --home-dir /var/lib/carillon --no-create-home --no-log-init carillon \
    && install -d -m 0700 -o carillon -g carillon /var/lib/carillon
USER 10001:10001
WORKDIR /var/lib/carillon
VOLUME /var/lib/carillon
ENV CARILLON_DATA_DIR=/var/lib/carillon CARILLON_HTTP_ADDR=0.0.0.0:8080
EXPOSE 8080 7946 7946/udp 7947

# As process 1, Carillon is its own init.
ENTRYPOINT ["/usr/bin/carillon"]
CMD ["serve"]
