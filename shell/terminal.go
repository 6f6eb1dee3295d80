package shell

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"strings"
	"sync"
	"time"

	"github.com/peterh/liner"
	"golang.org/x/term"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/client/display"
	"github.com/stoa-db/stoa/shell/syntax"
)

// OnTerminal reports whether the process has the terminal that Interact needs.
func OnTerminal() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))
}

// Interact prompts on the process's terminal until the user leaves or ctx ends.
// It takes SIGINT to stop the running command. History is kept in historyFile,
// unless that is empty.
func (s *Shell) Interact(ctx context.Context, historyFile string) error {
	defer catchInterrupts()()

	editor := liner.NewLiner()
	defer func() { _ = editor.Close() }() // it has no error to give
	editor.SetCtrlCAborts(true)
	editor.SetMultiLineMode(true)
	editor.SetTabCompletionStyle(liner.TabPrints)
	editor.SetWordCompleter(func(line string, cursor int) (string, []string, string) {
		runes := []rune(line)
		head, choices := s.complete(ctx, string(runes[:cursor]))
		return head, choices, string(runes[cursor:])
	})
	if historyFile != "" {
		s.report(loadHistory(editor, historyFile))
		defer func() { s.report(saveHistory(editor, historyFile)) }()
	}

	fmt.Fprintln(s.log, "Stoa shell. Type help for the commands, and exit to leave.")
	s.ask = func(question string) (string, error) { return prompt(ctx, editor, question) }
	parser := syntax.NewParser(func(continued bool) (string, error) {
		label := "stoa> "
		if continued {
			label = "  ... "
		}
		line, err := prompt(ctx, editor, label)
		if strings.TrimSpace(line) != "" {
			editor.AppendHistory(line)
		}
		return line, err
	})
	for ctx.Err() == nil {
		statement, err := parser.Next()
		_, mistake := errors.AsType[*syntax.Error](err)
		switch {
		case err == nil:
			if err = s.executeOnTerminal(ctx, statement); errors.Is(err, errExit) {
				return nil
			} else if err != nil {
				parser.SkipLine()
				s.report(err)
			}
		case mistake:
			s.report(err)
		case errors.Is(err, io.EOF) || ctx.Err() != nil:
			fmt.Fprintln(s.log)
			return nil
		case !errors.Is(err, liner.ErrPromptAborted):
			return err
		}
	}
	return nil
}

// catchInterrupts keeps Ctrl-C from ending the process between commands, and from stalling its output.
func catchInterrupts() (stop func()) {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	var catcher sync.WaitGroup
	catcher.Go(func() {
		for range interrupts {
			wakeWrites()
		}
	})
	return func() {
		signal.Stop(interrupts)
		close(interrupts)
		catcher.Wait()
	}
}

// prompt reads a line. A read from a terminal cannot be cancelled, so one that
// outlasts ctx is left to end with the process.
func prompt(ctx context.Context, editor *liner.State, label string) (string, error) {
	var line string
	read := make(chan error, 1)
	go func() {
		var err error
		line, err = editor.Prompt(label)
		read <- err
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-read:
		return line, err
	}
}

func (s *Shell) executeOnTerminal(ctx context.Context, statement syntax.Statement) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	if width, _, err := term.GetSize(int(os.Stdout.Fd())); err == nil {
		s.leftWidth = min(width/4, 32)
	}
	began := time.Now()
	err := s.execute(ctx, statement)
	switch {
	case err == nil && statement.Name != "help":
		fmt.Fprintf(s.log, "Took %.4f seconds\n", time.Since(began).Seconds())
	case err != nil && ctx.Err() != nil && !errors.Is(err, client.ErrOutcomeUnknown), errors.Is(err, liner.ErrPromptAborted):
		return errors.New("interrupted")
	}
	return err
}

// report shows an error, and points at its place if it has one.
func (s *Shell) report(err error) {
	if mistake, ok := errors.AsType[*syntax.Error](err); ok {
		fmt.Fprintf(s.log, "ERROR: %s\n  %s\n  %*s\n", display.Line(mistake.Message), display.Line(mistake.Source), mistake.Column(), "^")
	} else if err != nil {
		fmt.Fprintln(s.log, "ERROR:", display.Line(err.Error()))
	}
}

func loadHistory(editor *liner.State, path string) error {
	history, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("read the history: %w", err)
	}
	// Liner gives up at a line that is longer than its buffer, so lines go in one by one.
	for line := range strings.Lines(string(history)) {
		editor.AppendHistory(strings.TrimSuffix(line, "\n"))
	}
	return nil
}

func saveHistory(editor *liner.State, path string) error {
	var history bytes.Buffer
	_, err := editor.WriteHistory(&history)
	if err == nil {
		err = os.WriteFile(path, history.Bytes(), 0o600)
	}
	if err != nil {
		return fmt.Errorf("save the history: %w", err)
	}
	return nil
}
