export CGO_ENABLED ?= 0

TOOLS := $(CURDIR)/bin/tools
GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.13.2
PROTO_TOOLS := github.com/bufbuild/buf/cmd/buf@v1.73.0 \
	google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12 \
	google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2 \
	github.com/planetscale/vtprotobuf/cmd/protoc-gen-go-vtproto@v0.6.1-0.20240319094008-0393e58bdf10

# A suite is a top-level function of one kind, and `go test` would pass on a name that matches none.
suites = grep -rho '^func $(1)[A-Za-z0-9]*' --include '*_test.go' $(2) | sed 's/^func $(1)//' | tr A-Z a-z
need-suite = $(if $(SUITE),@$(suites) | grep -qix '$(SUITE)' || { echo "no suite '$(SUITE)'; give one of:" $$($(suites)) >&2; exit 1; })
tier = -tags compat -timeout 6h $(if $(SHORT),-short)

VERSION ?= $(shell git describe --tags --dirty 2>/dev/null | sed 's/^v//' | grep . || echo 0.0.0+$$(git rev-parse --short HEAD 2>/dev/null || echo source))
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64

.PHONY: build dist run test lint compat chaos bench proto

build:
	go build -o bin/stoa ./cmd/stoa

# Static binaries, and for Linux Debian packages, which need dpkg-deb.
dist: build
	@set -ex; for platform in $(PLATFORMS); do \
		os=$${platform%-*} arch=$${platform#*-}; \
		GOOS=$$os GOARCH=$$arch go build -trimpath -ldflags '-s -X github.com/stoa-db/stoa/node.release=$(VERSION)' -o dist/stoa-$$platform ./cmd/stoa; \
		[ $$os != linux ] || cmd/packaging/deb.sh dist/stoa-$$platform $(VERSION) $$arch dist/stoa_$(VERSION)_$$arch.deb; \
	done

run: build
	bin/stoa dev --shell

# RACE=1 adds the race detector, which needs a C compiler.
test:
	$(if $(RACE),CGO_ENABLED=1) go test $(if $(RACE),-race) -p 1 -timeout 15m ./...

lint: $(TOOLS)/golangci-lint
	go vet -tags compat ./...
	$(TOOLS)/golangci-lint run ./...

# Stock clients against Stoa and real HBase, and the manual's commands. SUITE=name runs one suite, SIDE=stoa
# or SIDE=hbase one system, and SHORT=1 the tier for CI. See docs/testing.md.
compat:
	$(call need-suite,Test,test/compat test/manual)
	@status=0; for dir in test/compat test/compat/differential test/manual; do \
		go test -C $$dir $(tier) -v -run '(?i)^Test$(SUITE)$(if $(SUITE),$$)' || status=1; \
	done; exit $$status

# Faults against real processes, with the same options. ARGS=-seed=N replays a schedule. See docs/testing.md.
chaos:
	$(call need-suite,Test,test/chaos)
	go test -C test/chaos $(tier) -v -run '(?i)^Test$(SUITE)$(if $(SUITE),$$)' $(ARGS)

# Stoa beside real HBase, with the same options. JSON=FILE saves the figures, and DOCS=1 puts them in docs/performance.md.
bench:
	go test -C test/bench $(tier) -benchtime 1x -bench . -suite '$(SUITE)' $(if $(JSON),-json-file '$(abspath $(JSON))') $(if $(DOCS),-docs) $(ARGS)

# DIR=hdfspb generates one package only.
proto: $(TOOLS)/buf
	cd internal/pb && PATH="$(TOOLS):$$PATH" buf generate $(if $(DIR),--path $(DIR))

$(TOOLS)/golangci-lint:
	GOBIN=$(TOOLS) go install $(GOLANGCI_LINT)

$(TOOLS)/buf:
	for tool in $(PROTO_TOOLS); do GOBIN=$(TOOLS) go install $$tool || exit 1; done
