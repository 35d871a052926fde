package settings

import (
	"path/filepath"

	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/verify"
)

// A DataGrant gives the releases of some signers a data folder, where their MCP servers keep tokens and state.
//
// What the user pulled has the folder of its repository. A checkout chooses its own signers, so its
// plugin shares that folder only if the user has accepted the same signer. Otherwise it gets a folder
// for the repository and the signer together.
type DataGrant struct {
	Key     string            `json:"key"` // what the folder is named after
	Signers []verify.Identity `json:"signers,omitempty"`
}

// Covers reports whether a release with those signers may use the folder. If the grant was for
// an unsigned release, whoever can write to the repository has the folder already.
func (g DataGrant) Covers(signers []verify.Identity) bool {
	return g.Key != "" && (len(g.Signers) == 0 || verify.SharePublisher(g.Signers, signers))
}

// SignerDataKey is the key of the folder for a repository and a signer together.
func SignerDataKey(repository string, signers []verify.Identity) string {
	if len(signers) == 0 {
		return repository + " unsigned"
	}
	signer := signers[0].Publisher()
	return repository + " " + signer.String() + " " + signer.Source
}

// DataDir is the folder with that key. It is not created.
func (s *Settings) DataDir(key string) (string, error) {
	if s.Data == "" {
		return "", ErrNoHome
	}
	return filepath.Join(s.Data, "plugins", jsonfile.Key(key)), nil
}
