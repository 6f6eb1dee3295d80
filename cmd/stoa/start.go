package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"regexp"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/stoa-db/stoa/cmd/internal/dev"
	"github.com/stoa-db/stoa/cmd/internal/process"
	"github.com/stoa-db/stoa/cmd/internal/settings"
	"github.com/stoa-db/stoa/gateway/door"
	"github.com/stoa-db/stoa/internal/connect"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/mapred"
	"github.com/stoa-db/stoa/node"
)

func init() { register(startCommand) }

// startFlags are those that node.Config does not take as they are.
type startFlags struct {
	memory, moveRate, tokenFile, cpuProfile string
	logFormat                               string
	logLevel                                slog.Level
	trust                                   []string
	supervised                              bool
}

func startCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start",
		Short: "Run one node in the foreground",
		Long: "Runs one node, on loopback unless told otherwise. Without --join, a new directory founds a cluster.\n" +
			"The directory remembers its settings, so a bare `stoa start` restarts the node.\n" +
			"A flag overrides a variable such as STOA_MEMORY, which overrides the --config file.",
		Example: "  stoa start --dir /var/lib/stoa --listen 10.0.0.1\n" +
			"  stoa start --dir /var/lib/stoa --listen 10.0.0.2 --join 10.0.0.1:7460 --token-file token",
		Args: arguments(0, 0),
	}
	var cfg node.Config
	var f startFlags
	flags := cmd.Flags()
	flags.StringVar(&cfg.Name, "name", "", "the node's name (default the directory's on loopback, else the host's)")
	flags.StringVar(&cfg.Rack, "rack", "", "the rack or zone that the node is in")
	flags.StringVar(&cfg.Listen, "listen", "", "`host` or host:port to listen on (default 127.0.0.1:7460)")
	flags.StringVar(&cfg.Advertise, "advertise", "", "`host` by which others reach the node")
	flags.BoolVar(&cfg.AnyPorts, "any-ports", false, "pick free ports, and keep them across restarts")
	flags.StringSliceVar(&f.trust, "trust", nil, "admit stock clients from a network as a user: `CIDR=USER`, repeated for more, or none")
	flags.IntVar(&cfg.Ports.HBase, "hbase-port", 0, "`port` for HBase RPC, or -1 for none (default 16020)")
	flags.IntVar(&cfg.Ports.HBaseMaster, "hbase-master-port", 0, "second `port` for HBase RPC, or -1 for none (default 16000)")
	flags.IntVar(&cfg.Ports.ZooKeeper, "zookeeper-port", 0, "`port` for HBase clients' ZooKeeper look-ups, or -1 for none (default 2181)")
	flags.IntVar(&cfg.Ports.Thrift, "thrift-port", 0, "`port` for Thrift, or -1 for none (default 9090)")
	flags.IntVar(&cfg.Ports.REST, "rest-port", 0, "`port` for REST, or -1 for none (default 8080)")
	flags.IntVar(&cfg.Ports.WebHDFS, "webhdfs-port", 0, "`port` for WebHDFS, or -1 for none (default 9870)")
	flags.IntVar(&cfg.Ports.Console, "console-port", 0, "`port` for the console, metrics and health checks, or -1 for none (default 16010)")
	flags.StringArrayVar(&cfg.Disks, "disk", nil, "`directory` for blocks, repeated for each disk (default blocks, in the node's directory)")
	flags.StringVar(&f.moveRate, "move-rate", "", "`size` that the node takes in each second of blocks that move for balance or locality (default 64MB)")
	flags.StringVar(&cfg.AdvertiseHBase, "advertise-hbase", "", "`host` or host:port to which HBase clients are sent, as through a forwarded port")
	flags.StringVar(&cfg.Join, "join", "", "`host:port` of any node of the cluster to join")
	flags.StringVar(&f.tokenFile, "token-file", "", "`file` that holds the output of 'stoa node token'")
	flags.StringVar(&f.memory, "memory", "", "`size` of the node's memory, at least 256MB (default 4GB)")
	flags.String(settings.FileFlag, "", "TOML `file` of settings, named as these flags are")
	flags.StringVar(&f.logFormat, "log-format", "text", "text or json")
	flags.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "least `level` to log: debug, info, warn or error")
	flags.DurationVar(&cfg.SlowRequest, "slow-request", time.Second, "log the requests that take longer than this")
	flags.BoolVar(&cfg.Recover, "recover-masters", false, "make this master the only one, after most have been lost for good; read the manual first")
	flags.BoolVar(&f.supervised, "supervised", false, "run as a child of 'stoa dev'")
	flags.Lookup("supervised").Hidden = true
	profileFlag(cmd, &f.cpuProfile)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		ctx, stop := untilSignal(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		if f.supervised {
			cmd.Root().SetErr(os.Stdout)
			cfg.Token = supervise(stop)
		} else if err := settings.Fill(flags, os.Environ(), notSettings); err != nil {
			return err
		}
		cfg.Dir = connect.Dir(t.Dir)
		if err := f.apply(&cfg); err != nil {
			return err
		}
		syscall.Umask(0o077)
		return f.run(ctx, cfg)
	}
	return cmd
}

// notSettings are flags that only the command line may give, and then the variables of other commands.
var notSettings = settings.Exceptions{
	Flags:     []string{"recover-masters", "supervised", "cpuprofile", "help", "addr", "credential"},
	Variables: []string{"STOA_ADDR", "STOA_CREDENTIAL", mapred.ExecutableEnv},
}

func (f startFlags) apply(cfg *node.Config) (err error) {
	switch options := (&slog.HandlerOptions{Level: f.logLevel}); f.logFormat {
	case "text":
		cfg.Logger = slog.New(slog.NewTextHandler(os.Stderr, options))
	case "json":
		cfg.Logger = slog.New(slog.NewJSONHandler(os.Stderr, options))
	default:
		return fmt.Errorf("--log-format %q is unknown; give text or json", f.logFormat)
	}
	switch {
	case f.tokenFile != "" && cfg.Join == "":
		return errors.New("--token-file is of no use without --join; add the address of a node")
	case f.tokenFile != "":
		token, err := os.ReadFile(f.tokenFile)
		if err != nil {
			return fmt.Errorf("%w; give --token-file a file that holds the output of `stoa node token`", err)
		}
		cfg.Token = string(token)
	}
	if cfg.Trust, err = parseTrust(f.trust); err != nil {
		return err
	}
	if cfg.MoveRate, err = parseSize("move-rate", f.moveRate); err != nil {
		return err
	}
	cfg.Memory, err = parseSize("memory", f.memory)
	return err
}

// parseTrust returns nil, which keeps what the node remembers, only if the flag was not given.
func parseTrust(texts []string) (all []door.Trust, err error) {
	if slices.Equal(texts, []string{"none"}) {
		return []door.Trust{}, nil
	}
	for _, text := range texts {
		trust, err := door.ParseTrust(text)
		if err != nil {
			return nil, err
		}
		all = append(all, trust)
	}
	return all, nil
}

// supervise returns the token that `stoa dev` sends, and calls stop once it has gone.
func supervise(stop func()) (token string) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // so that writing to it then is harmless
	lifeline := bufio.NewReader(os.Stdin)
	token, _ = lifeline.ReadString('\n') // the copy meets any error again
	go func() {
		defer stop()
		_, _ = io.Copy(io.Discard, lifeline) // an error is an end too
	}()
	return strings.TrimSpace(token)
}

func (f startFlags) run(ctx context.Context, cfg node.Config) (err error) {
	process.LoosenTimers()
	n, err := node.Start(ctx, cfg)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer func() {
		if err = errors.Join(err, n.Close()); errors.Is(err, errs.Denied) { // which was asked for
			cfg.Logger.Info(err.Error())
			err = nil
		}
	}()
	go process.Tune(ctx, n.Memory(), n.Requests) // it ends with the process
	if f.cpuProfile != "" {
		profile, err := os.Create(f.cpuProfile)
		if err != nil {
			return err
		}
		defer func() { _ = profile.Close() }() // pprof does not report failed writes either
		if err := pprof.StartCPUProfile(profile); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	fmt.Printf("%s: %s on %s\n", dev.ReadyPrefix, n.Name(), n.Addr())
	select {
	case <-ctx.Done():
		if !f.supervised { // the nodes of `stoa dev` all stop together
			n.HandOver()
		}
	case <-n.Done():
	}
	return nil
}

func profileFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVar(file, "cpuprofile", "", "write a node's CPU profile to this file when it stops")
	cmd.Flags().Lookup("cpuprofile").Hidden = true
}

var sizePattern = regexp.MustCompile(`^(\d{1,6}(?:\.\d+)?) ?([MGT])(?:I?B)?$`)

// parseSize counts in units of 1024, and takes no text for zero.
func parseSize(flag, text string) (int64, error) {
	if text == "" {
		return 0, nil
	}
	if m := sizePattern.FindStringSubmatch(strings.ToUpper(text)); m != nil {
		n, _ := strconv.ParseFloat(m[1], 64) // the pattern allows only what parses
		if size := int64(n * float64(int64(1)<<(20+10*strings.Index("MGT", m[2])))); size > 0 {
			return size, nil
		}
	}
	return 0, fmt.Errorf("--%s %q is not a size; write it like 4GB or 512MB", flag, text)
}
