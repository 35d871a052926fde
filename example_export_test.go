package plugship_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/plan"
)

// stagedReviewer pushes an unsigned plugin to a layout in dir, which stands in for a registry.
func stagedReviewer(ctx context.Context, dir string) (client *plugship.Client, reference string) {
	cacheDir := filepath.Join(dir, "cache")
	client, err := plugship.New(plugship.Options{CacheDir: cacheDir, ConfigDir: dir, SystemConfigDir: dir, DataDir: dir})
	if err != nil {
		log.Panic(err)
	}
	p, err := plan.Build("docs/examples/reviewer", plan.Options{})
	if err != nil {
		log.Panic(err)
	}
	pushed, err := client.Push(ctx, p, "oci:"+dir+"/staging//acme/reviewer", plugship.PushOptions{})
	if err != nil {
		log.Panic(err)
	}
	return client, pushed.Reference
}

func ExampleClient_Export() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	client, reference := stagedReviewer(ctx, dir)

	opts := plugship.ExportOptions{Trust: plugship.PullOptions{AllowUnsigned: true}}
	exported, err := client.Export(ctx, []string{reference}, filepath.Join(dir, "marketplace"), opts)
	if err != nil {
		log.Panic(err)
	}
	for _, p := range exported.Plugins {
		fmt.Println(p.Name+"@"+exported.Marketplace, p.Version, p.Status, p.Generated)
	}
	// Output: reviewer@acme-plugins 1.0.0 added [.claude-plugin/plugin.json]
}

func ExampleClient_Copy() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	client, reference := stagedReviewer(ctx, dir)

	opts := plugship.CopyOptions{Trust: plugship.PullOptions{AllowUnsigned: true}}
	copied, err := client.Copy(ctx, reference, "oci:"+dir+"/production//acme/reviewer", opts)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(copied.Status, copied.Tags)
	// Output: published [1.0.0]
}
