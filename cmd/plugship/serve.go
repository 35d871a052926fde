package main

import (
	"crypto/tls"
	"net"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/remote"
)

func (a *app) serveCommand() *cobra.Command {
	var addr, cert, key string
	cmd := &cobra.Command{
		Use:   "serve LAYOUT|BUNDLE",
		Short: "Serve a layout or a bundle as a read-only registry",
		Long: `Serve offers HOST/a/b of the bundle as a/b, so its address works as a --mirror. It
serves what was there when it started, to anyone who can reach it. It is meant for one
small site; a larger one should mirror into zot, Harbor or distribution.`,
		Example: `  plugship serve bundle.tar
  plugship serve oci:./store --addr :8443 --tls-cert cert.pem --tls-key key.pem`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			registry, err := plugship.NewServer(args[0])
			if err != nil {
				return err
			}
			defer registry.Close()
			listener, err := listen(addr, cert, key)
			if err != nil {
				return err
			}
			defer listener.Close()
			a.notef("serving %s, read-only, until Ctrl-C", args[0])
			if err := a.printValue("address", listener.Addr().String()); err != nil {
				return err
			}
			// Whoever started the server is waiting for its address, so a failure to print it cannot wait.
			if a.stdout.err != nil {
				return a.stdout.err
			}
			return registry.Serve(cmd.Context(), listener)
		},
	}
	cmd.Flags().StringVar(&addr, "addr", "127.0.0.1:5000", "the `address` to listen on; port 0 picks a free one")
	cmd.Flags().StringVar(&cert, "tls-cert", "", "serve HTTPS with this certificate `file`")
	cmd.Flags().StringVar(&key, "tls-key", "", "the certificate's key `file`")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

func listen(addr, cert, key string) (net.Listener, error) {
	if cert == "" {
		return net.Listen("tcp", addr)
	}
	pair, err := remote.LoadCertificate(cert, key)
	if err != nil {
		return nil, err
	}
	return tls.Listen("tcp", addr, &tls.Config{Certificates: []tls.Certificate{pair}})
}
