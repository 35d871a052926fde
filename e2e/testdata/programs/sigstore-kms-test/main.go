// Sigstore-kms-test is a KMS plugin whose key test://FILE is a key file with the password "test".
package main

import (
	"crypto"
	"log"
	"os"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/kms"
	"github.com/sigstore/sigstore/pkg/signature/kms/cliplugin/handler"
)

type management struct{ kms.SignerVerifier }

// fileKMS signs with the file's key. The management calls lie one level deeper, and are never made.
type fileKMS struct {
	signature.SignerVerifier
	management
}

func main() {
	args, err := handler.GetPluginArgs(os.Args)
	if err != nil {
		log.Fatal(err)
	}
	key, err := signature.LoadSignerVerifierFromPEMFile(args.InitOptions.KeyResourceID, crypto.SHA256, cryptoutils.StaticPasswordFunc([]byte("test")))
	if err == nil {
		_, err = handler.Dispatch(os.Stdout, os.Stdin, args, fileKMS{SignerVerifier: key})
	}
	if err != nil {
		log.Fatal(err)
	}
}
