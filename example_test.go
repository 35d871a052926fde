package plugship_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/verify"
)

// The main job. A layout on disk stands in for the registry.
func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	password := func() ([]byte, error) { return []byte("example"), nil }
	signer, err := verify.GenerateKey(filepath.Join(dir, "cosign"), password)
	if err != nil {
		log.Panic(err)
	}
	key, err := verify.OpenKey(ctx, filepath.Join(dir, "cosign.key"), password)
	if err != nil {
		log.Panic(err)
	}
	client, err := plugship.New(plugship.Options{CacheDir: filepath.Join(dir, "cache"), ConfigDir: dir, SystemConfigDir: dir, DataDir: dir})
	if err != nil {
		log.Panic(err)
	}

	p, err := plan.Build("docs/examples/reviewer", plan.Options{})
	if err != nil {
		log.Panic(err)
	}
	pushed, err := client.Push(ctx, p, "oci:"+dir+"/store//reviewer", plugship.PushOptions{Signer: key})
	if err != nil {
		log.Panic(err)
	}
	_, err = client.Pull(ctx, pushed.Reference, plugship.PullOptions{})
	fmt.Println("refused without a signer:", errors.Is(err, plugship.ErrUntrusted))
	if _, err := client.Pull(ctx, pushed.Reference, plugship.PullOptions{Signers: []verify.Signer{signer}}); err != nil {
		log.Panic(err)
	}
	found, err := client.Locate("reviewer")
	if err != nil {
		log.Panic(err)
	}
	skill, err := found.Plugin.Skill("triage")
	fmt.Println(found.Name, found.Version, skill.Name, err)
	// Output:
	// refused without a signer: true
	// reviewer 1.0.0 triage <nil>
}
