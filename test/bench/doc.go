// Package bench times Stoa beside real HBase, behind the build tag compat.
// `make bench` runs the suites that suites_test.go lists, and docs/performance.md gives the method.
package bench
