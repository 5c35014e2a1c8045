VERSION ?= $(shell git describe --tags --always)

.PHONY: test test-mysql mutants explore simulate lint tidy compat cross ci demo dist

test:
	REDFENCE_LONG_TESTS=1 go test -race work

# The guards' tests with MySQL in MariaDB's place. Of Debian's releases, only sid has it.
test-mysql:
	server=$$(scripts/fetch-server.sh mysql sid) && \
		REDFENCE_MYSQL_SERVER=$$server go test -count=1 -run '$(ONLY)' ./integration/guards

# Breaks one safety rule at a time. ONLY=regexp picks some by name.
mutants:
	@go run ./internal/verify/mutants '$(ONLY)'

# Both searches at full depth. The test binary is run directly, so that its count is the last line.
explore:
	go test ./internal/verify/replies -deep -count=1
	go test -c -o bin/history.test ./internal/verify/history
	@cd internal/verify/history && ../../../bin/history.test -test.run=TestEveryShortHistory -test.v -length=3

simulate:
	go test ./internal/verify/simulation -run 'TestSchedules|TestAMinutelyJob' -schedules 10000 -job-length 24h -count=1 -timeout 1h

lint:
	PATH="$$(go env GOPATH)/bin:$$PATH" scripts/each-module.sh golangci-lint run ./...
	go vet work

tidy:
	scripts/each-module.sh go mod tidy

# Fails without Redis and the databases, since a skipped test would show nothing of what was stored.
compat: export REDFENCE_REQUIRE_SERVERS = 1
compat:
	scripts/check-compat.sh
	REDFENCE_LONG_TESTS=1 go test -count=1 ./internal/verify/compat ./internal/engine/upgrade
	go test -count=1 -run 'Format[12]' ./redlock ./fencing ./integration/guards

cross:
	GOOS=darwin go build work
	GOOS=windows go build work

# Installs servers and tools, as root or with sudo.
ci:
	bash .ci/run

demo:
	go run ./cmd/redfence demo

# A source archive of the last commit.
dist:
	mkdir -p dist
	git archive --prefix=redfence-$(VERSION)/ --output=dist/redfence-$(VERSION).tar.gz HEAD
