//go:build compat

package manual

import (
	"bufio"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stoa-db/stoa/test/peer"
)

// debianPackage builds the one for this machine.
func debianPackage(t *testing.T) string {
	bash(t, peer.Root(t), "make dist VERSION=0.0.0+test PLATFORMS=linux-"+runtime.GOARCH)
	return filepath.Join(peer.Root(t), "dist", "stoa_0.0.0+test_"+runtime.GOARCH+".deb")
}

func TestInstall(t *testing.T) {
	fullTierOnly(t)
	t.Run("package", func(t *testing.T) {
		dir := t.TempDir()
		bash(t, dir, "dpkg-deb --extract "+debianPackage(t)+" root; bash -n root/usr/share/bash-completion/completions/stoa")
		run := installed(t, dir, "root/usr/bin/stoa")
		expect(t, run("stoa version"), "stoa 0.0.0+test ")

		python := peer.Python(t, "grpcio-tools==1.75.1")
		_, steps, _ := strings.Cut(firstBlock(t, "docs/grpc.md", "text"), "\n") // all but pip's
		addr := strings.TrimSpace(read(t, filepath.Join(dir, ".stoa/n1/address")))
		write(t, filepath.Join(dir, "app.py"), strings.Replace(firstBlock(t, "docs/grpc.md", "python"), "localhost:7460", addr, 1))
		expect(t, run(fmt.Sprintf("PATH=%s:$PATH; cp root/usr/share/stoa/api.proto .\n%spython app.py", filepath.Dir(python), steps)), "b'ada' b'London'\nb'blaise' b'Paris'")
	})
	t.Run("git", func(t *testing.T) {
		dir := t.TempDir()
		bash(t, dir, "git clone --quiet file://"+peer.Root(t)+" clone; cd clone; CGO_ENABLED=0 go install ./cmd/stoa", "GOBIN="+dir)
		run := installed(t, dir, "stoa")
		bash(t, dir, "mkdir app")
		const head = "package main\n\nimport (\n\"context\"\n\"fmt\"\n\"log\"\n\n\"github.com/stoa-db/stoa/client\"\n\"github.com/stoa-db/stoa/mapred\"\n)\n\n"
		write(t, filepath.Join(dir, "app/main.go"), head+firstBlock(t, "docs/jobs.md", "go"))
		expect(t, run("cd app; go mod init example.com/app; go mod edit -replace github.com/stoa-db/stoa=../clone; go mod tidy; go run ."), "London 1\n")
	})
}

// installed runs the quick start with a program, and returns a way to run more.
func installed(t *testing.T, dir, program string) func(script string) string {
	program = filepath.Join(dir, program)
	dev := peer.Command(t, program, "dev", "--any-ports")
	dev.Dir, dev.Stderr = dir, t.Output()
	dev.Cancel = func() error { return dev.Process.Signal(syscall.SIGTERM) }
	out, err := dev.StdoutPipe()
	check(t, err)
	check(t, dev.Start())
	t.Cleanup(func() { _ = dev.Wait() }) // it has been told to end
	ready, _ := bufio.NewReader(out).ReadString('\n')
	expect(t, ready, "ready")
	run := func(script string) string {
		return bash(t, dir, script, pathWith(program), "STOA_DIR="+filepath.Join(dir, ".stoa"))
	}
	expect(t, run(quickStart(t)), "value=London", "\n3285\n", "2022\t")
	return run
}
