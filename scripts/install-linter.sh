#!/usr/bin/env bash
# Builds golangci-lint into Go's bin directory, unless this version is there.
set -euo pipefail

version=2.15.0
bin=$(go env GOPATH)/bin
if [[ $("$bin/golangci-lint" version --short 2>/dev/null) != "$version" ]]; then
	GOBIN=$bin go install -ldflags=-w "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
fi
