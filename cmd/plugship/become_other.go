//go:build !unix

package main

import (
	"errors"
	"os"
	"os/exec"
)

// become runs the program and ends with its status. The console sends it Ctrl-C itself.
func become(program string, args, env []string) error {
	cmd := &exec.Cmd{Path: program, Args: args, Env: env, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exitStatus(exit.ExitCode())
	}
	return err
}
