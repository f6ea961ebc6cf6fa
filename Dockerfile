# 'go run ./deploy/image' makes an image of the same layout with no container engine.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH \
    go build -trimpath -buildvcs=false -ldflags="-s -w -buildid= -X github.com/atoll-fleet/atoll/internal/version.version=$VERSION" -o /image/atoll ./cmd/atoll
RUN install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt && \
    install -d -m 1777 /image/tmp && \
    echo 'atoll:x:65532:65532::/tmp:/sbin/nologin' >/image/etc/passwd

FROM scratch
COPY --from=build /image/ /
USER 65532:65532
ENV HOME=/tmp
ENTRYPOINT ["/atoll"]
