VERSION ?= $(shell git describe --tags --always)

.PHONY: test lint cross ci demo dist

test:
	scripts/each-module.sh go test -race ./...

lint:
	PATH="$$(go env GOPATH)/bin:$$PATH" scripts/each-module.sh golangci-lint run ./...
	scripts/each-module.sh go vet ./...

cross:
	GOOS=darwin scripts/each-module.sh go build ./...
	GOOS=windows scripts/each-module.sh go build ./...

# Installs servers and tools, as root or with sudo.
ci:
	bash .ci/run

demo:
	go run ./cmd/redfence demo

# A source archive of the last commit.
dist:
	mkdir -p dist
	git archive --prefix=redfence-$(VERSION)/ --output=dist/redfence-$(VERSION).tar.gz HEAD
