# From the repository's root:
#
#   docker build -f deploy/Dockerfile -t redfence .                         # the command
#   docker build -f deploy/Dockerfile -t redfence-master --target master .  # Redis, with the command as its probe

ARG GO_IMAGE=golang:1.26
ARG REDIS_IMAGE=redis:8

FROM ${GO_IMAGE} AS build
WORKDIR /src
# Static, so that it can be copied into any image.
ENV CGO_ENABLED=0 GOWORK=off
COPY . .
RUN go build -trimpath -buildvcs=false -o /redfence ./cmd/redfence

FROM ${REDIS_IMAGE} AS master
COPY --from=build /redfence /usr/local/bin/redfence

FROM scratch AS command
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /redfence /usr/local/bin/redfence
USER 65534:65534
ENTRYPOINT ["/usr/local/bin/redfence"]
